/* As much of CUDA C++ as the kernels use, for an ordinary C++ compiler. */
#ifndef PENSTOCK_TEST_EMULATOR_INTRINSICS_H
#define PENSTOCK_TEST_EMULATOR_INTRINSICS_H

#include <math.h>
#include <string.h>

extern "C" {
#include "device.h"
}

#define __CUDACC__
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(threads, blocks)
#define __shared__ static __attribute__((section("shared_memory")))
#define __builtin_assume(condition) ((condition) ? (void)0 : __builtin_trap())
#define __popc __builtin_popcount
#define __ffsll __builtin_ffsll

#define QUOTED(text) #text
#define PLACE_AT(line) __FILE__ ":" QUOTED(line)
#define PLACE PLACE_AT(__LINE__)
#define OWN_LANE (threadIdx.x % WARP_THREADS)

/* Here all of these order memory. On a GPU only the first two do. */
#define __syncthreads() meet_block(PLACE)
#define __syncwarp() (void)meet_warp(PLACE, UINT32_MAX, 0)
#define __shfl_sync(mask, value, lane) shuffle(PLACE, mask, value, (lane) % WARP_THREADS)
#define __shfl_up_sync(mask, value, distance) shuffle(PLACE, mask, value, OWN_LANE - (distance))
#define __shfl_xor_sync(mask, value, bits) shuffle(PLACE, mask, value, OWN_LANE ^ (bits))
#define __ballot_sync(mask, predicate) ballot(PLACE, mask, predicate)
#define __any_sync(mask, predicate) (ballot(PLACE, mask, predicate) != 0)

/* After a change of fibers the CPU mispredicts every return, so calls are costly here. */
#define INLINED static inline __attribute__((always_inline))

/* A thread whose source is outside the warp keeps its own value. */
template <typename T> INLINED T shuffle(const char *place, uint32_t mask, T value, unsigned source)
{
    static_assert(T(-1) == UINT32_MAX, "only uint32_t is shuffled");
    const uint32_t *values = meet_warp(place, mask, value);

    return source < WARP_THREADS ? values[source] : value;
}

INLINED uint32_t ballot(const char *place, uint32_t mask, bool predicate)
{
    const uint32_t *votes = meet_warp(place, mask, predicate);
    uint32_t lanes = 0;

    for (unsigned lane = 0; lane < WARP_THREADS; lane++)
        lanes |= votes[lane] << lane;
    return lanes;
}

/* Nothing else runs during an atomic, but other threads may just before it and just after. */
#define ATOMIC(name, result, ...)                           \
    template <typename T> static T name(T *at, __VA_ARGS__) \
    {                                                       \
        maybe_yield();                                      \
        T old = *at;                                        \
        *at = result;                                       \
        maybe_yield();                                      \
        return old;                                         \
    }

/* Only the pointer decides the type, and the operands are converted to it. */
#define OPERAND decltype(T())

ATOMIC(atomicAdd, old + value, OPERAND value)
ATOMIC(atomicOr, old | value, OPERAND value)
ATOMIC(atomicExch, value, OPERAND value)
ATOMIC(atomicMax, old > value ? old : value, OPERAND value)
ATOMIC(atomicCAS, old == expected ? value : old, OPERAND expected, OPERAND value)

#endif
