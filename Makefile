EXTENSION = incrmodel
EXTVERSION = 1.1

MODULE_big = incrmodel
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c)))
PG_CPPFLAGS = -Isrc -MMD -MP

# A script makes or converts the tables.  Then come the functions and views of interface/, which
# replace those that are there.
schema_parts = $(foreach folder,$(1),$(sort $(wildcard src/schema/$(folder)/*.sql)))
DATA_built = incrmodel--$(EXTVERSION).sql incrmodel--1.0--$(EXTVERSION).sql

# The isolation specs run in the database that sql/00_setup.sql prepared.
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --use-existing
override ISOLATION_TESTDB = $(CONTRIB_TESTDB)
TAP_TESTS = 1
PROVE_TESTS = test/t/*.t
override PROVE_FLAGS += -I test/lib

# What PGXN calls this release.
DIST = incrmodel-$(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)

EXTRA_CLEAN = $(OBJS:.o=.d) src/.built-for-* incrmodel-*.zip postgresql-*-incrmodel_*.deb

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# Nothing here gains from being inlined by the JIT, and bitcode would need clang.
override with_llvm = no
include $(PGXS)

-include $(OBJS:.o=.d)

# From PostgreSQL 16 on, PGXS itself hides what is not exported.
ifeq ($(PORTNAME)-$(MAJORVERSION),linux-15)
override CFLAGS += -fno-semantic-interposition
SHLIB_LINK += -Wl,--version-script=src/exports.map
$(shlib): src/exports.map
endif

# Objects built for another server are built again.  A rule could not make this file: PGXS declares
# all targets secondary, so a missing one outdates nothing.
BUILT_FOR = src/.built-for-$(VERSION_NUM)
$(shell test -e $(BUILT_FOR) || { rm -f src/.built-for-*; touch $(BUILT_FOR); })
$(OBJS): $(BUILT_FOR)

incrmodel--$(EXTVERSION).sql: src/schema/types.sql src/schema/tables.sql $(call schema_parts,interface)
	cat $^ > $@

incrmodel--1.0--$(EXTVERSION).sql: $(call schema_parts,1.1 interface)
	cat $^ > $@

# The archive holds the last commit, and so nothing that was only built or tried here.
.PHONY: dist deb
dist:
	git archive --format=zip --prefix=$(DIST)/ --output=$(DIST).zip HEAD

deb: all
	PG_CONFIG='$(PG_CONFIG)' scripts/make-deb
