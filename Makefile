# Options, besides PGXS's own (PG_CONFIG, DESTDIR):
#   CC=path     GCC 16 or later
#   NVCC=path   the CUDA compiler; found on PATH, and empty builds without GPU kernels
#   WERROR=1    warnings are errors
#
# `make kmod` and `make install-kmod` are for the kernel module, and take:
#   KDIR=path   the kernel's headers; the default is the running kernel's

PG_CONFIG ?= pg_config
NVCC ?= $(shell command -v nvcc)
NVCC_ARCH ?= -arch=all-major

top := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
sources = $(patsubst $(top)/%,%,$(sort $(wildcard $(addprefix $(top)/,$(1)))))
stems = $(basename $(notdir $(call sources,$(1))))

# Left alone, GCC clears only the member that a union's initializer names, and messages are unions.
DIALECT = -std=gnu23 -fzero-init-padding-bits=unions
WARNINGS = -Wall -Wextra $(if $(WERROR),-Werror)

# The extension

EXTENSION = pg_penstock
MODULE_big = pg_penstock
DATA = $(call sources,sql/pg_penstock--*.sql)
OBJS = $(patsubst %.c,%.o,$(call sources,src/pg/*.c src/protocol/*.c $(LIBC_ONLY_STORAGE)))
LIBC_ONLY_STORAGE = src/storage/extents.c src/storage/volume.c
PG_CPPFLAGS = -I$(top)/src -iquote $(top) -MMD -MP
# Hooks and callbacks have fixed signatures, and the server's headers have unused parameters too.
PG_CFLAGS = $(DIALECT) $(WARNINGS) -Wno-unused-parameter -Wno-declaration-after-statement
REGRESS = setup $(filter-out setup pg_penstock--%,$(call stems,sql/*.sql))
REGRESS_OPTS = --encoding=UTF8
ISOLATION = $(call stems,test/isolation/specs/*.spec)
ISOLATION_OPTS = --inputdir=$(top)/test/isolation --outputdir=output_iso
EXTRA_CLEAN = obj penstock penstock-engine lab-probe $(TEST_MODULES) $(TEST_MODULES:.so=.d) $(UNIT_TESTS) $(OBJS:.o=.d)

# Nothing here is worth inlining into JIT-compiled queries, so clang is not needed.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's server headers are missing: install postgresql-server-dev-NN, or set PG_CONFIG)
endif
include $(PGXS)

$(OBJS): | objdirs dependencies
.PHONY: objdirs
objdirs:
	@mkdir -p $(sort $(dir $(OBJS)))

# The executables, which share no flags or headers with PostgreSQL

TOOL_CFLAGS ?= -O3 -g
# After 512-bit vectors, some Xeons run all of PostgreSQL a fifth slower.
VECTOR_WIDTH := $(if $(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null)),-mprefer-vector-width=256)
tool_flags = $(DIALECT) -D_GNU_SOURCE -I$(top)/src -iquote $(top) -MMD -MP -pthread \
	-fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math $(VECTOR_WIDTH) \
	$(WARNINGS) $(TOOL_CFLAGS)
objects = $(patsubst %.c,obj/%.o,$(call sources,$(1)))

LIBRARY_OBJS = $(call objects,src/protocol/*.c src/kernels/*.c src/storage/*.c)
NO_IMAGE = obj/src/engine/gpu_image.o
ENGINE_OBJS = $(filter-out $(NO_IMAGE),$(call objects,src/engine/*.c))
CLI_OBJS = $(call objects,src/cli/*.c src/engine/cuda.c src/engine/host.c)
LIBRARIES = liburing libnvme json-c libpci
LIBRARY_FLAGS = -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -ldl -lm
UNIT_TESTS = $(basename $(call sources,test/unit/test_*.c))

all: penstock penstock-engine

obj/%.o: %.c | dependencies
	@mkdir -p $(@D)
	$(CC) $(tool_flags) -c -o $@ $<

# No fused multiply-add: floats must round as PostgreSQL's do. nvcc refuses a GCC that is newer than
# itself, but here that only preprocesses, since there is no host code.
obj/kernels.fatbin: src/kernels/gpu.cu $(call sources,src/kernels/*.h src/protocol/*.h) | dependencies
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_ARCH) --fatbin -std=c++20 -allow-unsupported-compiler --fmad=false -lineinfo \
		-I$(top)/src $(if $(WERROR),-Werror all-warnings) -o $@ $<

obj/gpu_image.o: src/engine/gpu_image.c obj/kernels.fatbin
	$(CC) $(tool_flags) -DGPU_IMAGE='"$(CURDIR)/obj/kernels.fatbin"' -c -o $@ $<

penstock-engine: $(ENGINE_OBJS) $(if $(NVCC),obj/gpu_image.o,$(NO_IMAGE)) $(LIBRARY_OBJS)
	$(CC) $(tool_flags) -o $@ $^ $(LIBRARY_FLAGS)

penstock: $(CLI_OBJS) $(LIBRARY_OBJS)
	$(CC) $(tool_flags) -o $@ $^ $(LIBRARY_FLAGS)

$(UNIT_TESTS): test/unit/%: obj/test/unit/%.o $(filter-out %/main.o,$(CLI_OBJS)) $(LIBRARY_OBJS)
	@mkdir -p $(@D)
	$(CC) $(tool_flags) -o $@ $^ -lcmocka $(LIBRARY_FLAGS)

lab-probe: $(call objects,test/lab/probe/*.c) $(LIBRARY_OBJS)
	$(CC) $(tool_flags) -o $@ $^ $(LIBRARY_FLAGS)

# Each is Debian's name for a package, and a test for what it provides. pkg-config's --exists would also
# want OpenSSL's headers, which only a static libnvme needs.
need = $(if $(shell $(2) >/dev/null 2>&1 && echo found),,$(1))
has_header = $(CC) $(filter-out -MMD -MP,$(CPPFLAGS)) -include $(1) -E -x c /dev/null
too_old = $(shell echo __GNUC__ | $(CC) -E -P -x c - 2>/dev/null | awk '$$1 < 16')
missing = $(strip $(call need,$(firstword $(CC)),$(CC) --version) \
	$(call need,postgresql-server-dev-$(MAJORVERSION),test -f '$(includedir_server)/postgres.h') \
	$(if $(filter yes,$(with_icu)),$(call need,libicu-dev,$(call has_header,unicode/ucol.h))) \
	$(call need,pkg-config,pkg-config --version) \
	$(foreach library,$(LIBRARIES),$(call need,lib$(library:lib%=%)-dev,pkg-config --libs $(library))))

.PHONY: dependencies unit install-test-modules install-programs uninstall-programs
dependencies:
	$(if $(missing),$(error These are missing, by their Debian names: $(missing)))
	$(if $(too_old),$(error $(CC) is not GCC 16 or later: install that, and set CC to it))

unit: $(UNIT_TESTS)

# Modules that only the TAP tests load.
TEST_MODULES = $(addsuffix .so,$(call stems,test/hooks/*.c))
$(TEST_MODULES): %.so: test/hooks/%.c | dependencies
	$(CC) $(CFLAGS) $(CPPFLAGS) -shared -o $@ $<

install-test-modules: $(TEST_MODULES) installdirs
	$(INSTALL_SHLIB) $(TEST_MODULES) '$(DESTDIR)$(pkglibdir)/'

install: install-programs
install-programs: penstock-engine penstock installdirs
	$(INSTALL_PROGRAM) penstock-engine '$(DESTDIR)$(pkglibdir)/'
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_PROGRAM) penstock '$(DESTDIR)$(bindir)/'
	$(INSTALL_DATA) $(top)/docs/penstock.1 '$(DESTDIR)$(mandir)/man1/'

uninstall: uninstall-programs
uninstall-programs:
	rm -f '$(DESTDIR)$(pkglibdir)/penstock-engine' '$(DESTDIR)$(bindir)/penstock' \
		'$(DESTDIR)$(mandir)/man1/penstock.1'

# The kernel module. Kbuild writes beside its sources, so it gets a copy of them, and it must see none
# of PostgreSQL's variables.

KDIR ?= /lib/modules/$(shell uname -r)/build
UDEV_RULES_DIR ?= /etc/udev/rules.d
SYSTEMD_UNIT_DIR ?= /etc/systemd/system
KMOD_SOURCES = $(top)/kmod/Kbuild $(wildcard $(top)/kmod/*.[ch])
kernel_release = $(shell cut -s -d'"' -f2 '$(KDIR)/include/generated/utsrelease.h')

.PHONY: kmod install-kmod install-kmod-setup install-kmod-source
kmod:
	@test -d '$(KDIR)' || { echo "There are no kernel headers in $(KDIR): install them, or set KDIR." >&2; exit 1; }
	@mkdir -p obj/kmod
	cp -pu $(KMOD_SOURCES) obj/kmod
	env -i PATH='$(PATH)' make -C '$(KDIR)' M='$(CURDIR)/obj/kmod' modules

install-kmod: kmod install-kmod-setup
	$(MKDIR_P) '$(DESTDIR)/lib/modules/$(kernel_release)/extra'
	$(INSTALL_DATA) obj/kmod/penstock.ko '$(DESTDIR)/lib/modules/$(kernel_release)/extra/'
	$(if $(DESTDIR),,depmod '$(kernel_release)')

install_template = sed 's|@BINDIR@|$(bindir)|' $(top)/kmod/$(1).in >'$(DESTDIR)$(2)/$(1)'

install-kmod-setup:
	$(MKDIR_P) '$(DESTDIR)$(UDEV_RULES_DIR)' '$(DESTDIR)$(SYSTEMD_UNIT_DIR)'
	$(call install_template,99-penstock.rules,$(UDEV_RULES_DIR))
	$(call install_template,penstock-register@.service,$(SYSTEMD_UNIT_DIR))

# For DKMS.
install-kmod-source:
	$(if $(KMOD_SOURCE_DIR),,$(error Set KMOD_SOURCE_DIR))
	$(MKDIR_P) '$(DESTDIR)$(KMOD_SOURCE_DIR)'
	$(INSTALL_DATA) $(KMOD_SOURCES) '$(DESTDIR)$(KMOD_SOURCE_DIR)/'

-include $(OBJS:.o=.d) $(wildcard obj/*/*/*.d obj/*/*/*/*.d)
