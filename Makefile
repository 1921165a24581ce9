EXTENSION = incrmodel
EXTVERSION = 0.1

MODULE_big = incrmodel
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
PG_CPPFLAGS = -Isrc -MMD -MP

# The install script is its numbered parts, in order.
SCHEMA_PARTS = $(sort $(wildcard src/schema/[0-9]*.sql))
DATA_built = incrmodel--$(EXTVERSION).sql

# The isolation specs run in the database that sql/00_setup.sql prepared.
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --use-existing
override ISOLATION_TESTDB = $(CONTRIB_TESTDB)
TAP_TESTS = 1
PROVE_TESTS = test/t/*.t
override PROVE_FLAGS += -I test/lib

EXTRA_CLEAN = $(OBJS:.o=.d) src/.built-for-*

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# Nothing here gains from being inlined by the JIT, and bitcode would need clang.
override with_llvm = no
include $(PGXS)

-include $(OBJS:.o=.d)

# Objects built for another server are built again.  A rule could not make this file: PGXS declares
# all targets secondary, so a missing one outdates nothing.
BUILT_FOR = src/.built-for-$(VERSION_NUM)
$(shell test -e $(BUILT_FOR) || { rm -f src/.built-for-*; touch $(BUILT_FOR); })
$(OBJS): $(BUILT_FOR)

incrmodel--$(EXTVERSION).sql: $(SCHEMA_PARTS)
	cat $^ > $@
