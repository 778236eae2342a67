# Read after the project's Makefile. `make emulator` builds obj/emulator/: the stand-in driver, and an
# engine that loads it from its own folder.

.PHONY: emulator
emulator: obj/emulator/libcuda.so.1 obj/emulator/penstock-engine

# A GPU faults on a misaligned access, and treats a long shift differently; x86 lets both pass.
KERNEL_CHECKS = -fsanitize=alignment,bounds,shift-exponent -fno-sanitize-recover=all \
	-ftrivial-auto-var-init=pattern

obj/test/emulator/kernels.o: test/emulator/kernels.cpp
	@mkdir -p $(@D)
	g++ -std=gnu++23 -O1 -g1 -fPIC -I$(top)/src -MMD -MP -fno-strict-aliasing -ffp-contract=off \
		-fno-exceptions -Wall $(if $(WERROR),-Werror) $(KERNEL_CHECKS) -c -o $@ $<

DRIVER_OBJS = $(call objects,test/mock/libcuda.c test/emulator/*.c)
$(DRIVER_OBJS): tool_flags += -fPIC -fno-semantic-interposition -Wno-unused-parameter \
	-Wno-missing-field-initializers

obj/emulator/libcuda.so.1: $(DRIVER_OBJS) obj/test/emulator/kernels.o
	@mkdir -p $(@D)
	g++ $(TOOL_CFLAGS) $(KERNEL_CHECKS) -shared -Wl,-soname,$(@F) -o $@ $^ -ldl -lm

# The engine needs an image and the driver ignores it, so any file will do.
obj/emulator/gpu_image.o: src/engine/gpu_image.c
	@mkdir -p $(@D)
	$(CC) $(tool_flags) -DGPU_IMAGE='"gpu_image.h"' -c -o $@ $<

# An RPATH, unlike a RUNPATH, comes before an LD_LIBRARY_PATH that has the real driver.
obj/emulator/penstock-engine: $(ENGINE_OBJS) obj/emulator/gpu_image.o $(LIBRARY_OBJS)
	$(CC) $(tool_flags) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN' -o $@ $^ $(LIBRARY_FLAGS)
