# Read after the project's Makefile. It lets this machine's compiler and C library build against
# conda-forge's PostgreSQL, and changes nothing for a server that was built with them.

shims := $(dir $(lastword $(MAKEFILE_LIST)))
override CPPFLAGS += -idirafter $(shims)

# PGXS passes on the warning options of a newer compiler.
accepts = $(shell $(CC) $(1) -E -x c /dev/null >/dev/null 2>&1 && echo yes)
warnings := $(filter -W%,$(CFLAGS))
ifeq ($(call accepts,$(warnings)),)
rejected := $(foreach flag,$(warnings),$(if $(call accepts,$(flag)),,$(flag)))
override CFLAGS := $(filter-out $(rejected),$(CFLAGS))
endif
