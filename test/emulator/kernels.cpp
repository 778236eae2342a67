/* The GPU kernels, unchanged, as functions that each fiber calls. */
#include "intrinsics.h"

#include "kernels/target.h"

/*
 * atomic.h has two statements of PTX, `asm volatile(...)`, each between variables `at` and `value`.
 * The load's `at` points to const. A thread may spin on it, so it has to let others run.
 */
static void emulate_ptx(const uint32_t *at, uint32_t &value)
{
    maybe_yield();
    value = *at;
}

static void emulate_ptx(uint32_t *at, uint32_t value)
{
    *at = value;
    maybe_yield();
}

#define asm
#define volatile(...) emulate_ptx(at, value)
#include "kernels/atomic.h"
#undef volatile
#undef asm

#include "kernels/gpu.cu"
