/*
 * What differs between the two compilers of the kernels. Everything else in this folder is
 * freestanding C that is also valid CUDA C++, and includes nothing but src/protocol.
 *
 * A PS_FN is always inlined. A PS_RARE_FN never is, which keeps a large operator out of the
 * interpreter's loop and its copies.
 */
#ifndef PENSTOCK_KERNELS_TARGET_H
#define PENSTOCK_KERNELS_TARGET_H

#include <stdint.h>

#ifdef __CUDACC__
#define PS_FN static __device__ __forceinline__
#define PS_RARE_FN static __device__ __noinline__ __attribute__((unused))
#define PS_TABLE static __device__ const
#define PS_LANES 1          /* rows that a thread evaluates at once */
#define PS_CHECKSUM_LANES 1 /* of the checksum's 32 sums, those that a thread computes */
#define PS_INDEPENDENT_LANES
#define PS_ENDS_SOON /* before a loop that is too short to gain from vectors */
#define PS_COPY(to, from, bytes) memcpy(to, from, bytes)
#define PS_LOWEST_BIT(word) (__ffsll((long long)(word)) - 1)
#define PS_MATH(function, x) function(x)
#else
#define PS_FN static inline __attribute__((always_inline))
#define PS_RARE_FN static __attribute__((noinline, unused))
#define PS_TABLE static const
#define PS_LANES 512
#define PS_CHECKSUM_LANES 32
#define PS_INDEPENDENT_LANES _Pragma("GCC ivdep")
#define PS_ENDS_SOON _Pragma("GCC novector")
#define PS_COPY(to, from, bytes) __builtin_memcpy(to, from, bytes)
#define PS_LOWEST_BIT(word) __builtin_ctzll(word)
#define PS_MATH(function, x) __builtin_##function(x)
#endif

#define PS_LIKELY(condition) __builtin_expect(!!(condition), 1)

/* A loop whose iterations touch only their own lane, so that the compiler may vectorise it. */
#define FOR_LANES(lane, count) \
    PS_INDEPENDENT_LANES for (uint32_t lane = 0; lane < (PS_LANES == 1 ? 1 : (count)); lane++)

/* Little-endian loads from any address. */
PS_FN uint16_t load16(const uint8_t *at)
{
    uint16_t word;
    PS_COPY(&word, at, sizeof(word));
    return word;
}

PS_FN uint32_t load32(const uint8_t *at)
{
    uint32_t word;
    PS_COPY(&word, at, sizeof(word));
    return word;
}

PS_FN uint64_t load64(const uint8_t *at)
{
    uint64_t word;
    PS_COPY(&word, at, sizeof(word));
    return word;
}

PS_FN uint32_t min32(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

PS_FN uint32_t align_up(uint32_t offset, uint32_t mask)
{
    return (offset + mask) & ~mask;
}

#endif
