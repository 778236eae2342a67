# libFuzzer programs, one for each fuzz_*.c. test/fuzz/run builds and runs them, out of tree.
#   COVERAGE=1  for llvm-cov, in place of the sanitizers

top := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
VPATH = $(top)
objects = $(patsubst $(top)/%.c,%.o,$(sort $(wildcard $(addprefix $(top)/,$(1)))))

CHECKS = -fsanitize=address,undefined -fno-sanitize-recover=all
flags = -std=gnu23 -D_GNU_SOURCE -I$(top)/src -iquote $(top) -MMD -MP -pthread -O1 -gline-tables-only \
	-fno-strict-aliasing -ffp-contract=off -Werror -Wno-parentheses -fsanitize=fuzzer \
	$(if $(COVERAGE),-fprofile-instr-generate -fcoverage-mapping,$(CHECKS))

COMMON = $(call objects,test/fuzz/sample_*.c test/fuzz/target.c src/protocol/*.c)
KERNELS = $(call objects,src/kernels/*.c)

fuzz_values: $(COMMON)
fuzz_page: $(COMMON) $(KERNELS) src/engine/encode.o src/engine/program.o src/engine/host.o
fuzz_messages: $(COMMON) $(KERNELS) $(call objects,src/engine/*.c src/storage/*.c)
fuzz_messages: libraries = -Wl,--wrap=heap_allocate,--wrap=heap_free \
	$(shell pkg-config --libs liburing libnvme json-c libpci) -ldl

fuzz_%: test/fuzz/fuzz_%.o
	clang-22 $(flags) -o $@ $^ $(libraries) -lm

src/engine/main.o: flags += -Dmain=engine_main
# With every operator inlined and instrumented, the kernels take minutes to compile.
$(KERNELS): flags += -Dalways_inline=unused
# Only the product's branches should steer the search.
$(call objects,test/fuzz/sample_*.c test/fuzz/target.c): flags += -fno-sanitize=fuzzer

%.o: %.c
	@mkdir -p $(@D)
	clang-22 $(flags) -c -o $@ $<

.SECONDARY:
-include $(wildcard */*/*.d)
