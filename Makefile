EXTENSION = incrmodel
EXTVERSION = 0.1

MODULE_big = incrmodel
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
PG_CPPFLAGS = -Isrc

# The install script is its numbered parts, in order.
SCHEMA_PARTS = $(sort $(wildcard src/schema/[0-9]*.sql))
DATA_built = incrmodel--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# Nothing here gains from being inlined by the JIT, and bitcode would need clang.
override with_llvm = no
include $(PGXS)

$(OBJS): $(wildcard src/*/*.h)

incrmodel--$(EXTVERSION).sql: $(SCHEMA_PARTS)
	cat $^ > $@
