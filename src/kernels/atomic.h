/* Memory that all of a device's threads update. The read-modify-writes impose no order. */
#ifndef PENSTOCK_KERNELS_ATOMIC_H
#define PENSTOCK_KERNELS_ATOMIC_H

#include "kernels/target.h"

#ifdef __CUDACC__

#define PREFETCH(at) (void)(at)
#define atomic_add32(at, value) atomicAdd(at, value)
#define atomic_or32(at, value) atomicOr(at, value)
#define atomic_swap32(at, value) atomicExch(at, value)
#define atomic_claim32(at, value) (atomicCAS(at, 0, value) == 0)
#define atomic_add64(at, value) atomicAdd((unsigned long long *)(at), value)
#define atomic_max64(at, value) atomicMax((unsigned long long *)(at), value)
#define atomic_claim64(at, value) atomicCAS((unsigned long long *)(at), 0, value)
#define atomic_add_double(at, value) atomicAdd((double *)(at), value)
#define atomic_peek64(at) (*(const volatile uint64_t *)(at))

PS_FN uint32_t load_acquire32(const uint32_t *at)
{
    uint32_t value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
    return value;
}

PS_FN void store_release32(uint32_t *at, uint32_t value)
{
    asm volatile("st.release.gpu.u32 [%0], %1;" : : "l"(at), "r"(value) : "memory");
}

#else

#define PREFETCH(at) __builtin_prefetch(at)
#define atomic_add32(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define atomic_or32(at, value) __atomic_fetch_or(at, value, __ATOMIC_RELAXED)
#define atomic_swap32(at, value) __atomic_exchange_n(at, value, __ATOMIC_RELAXED)
#define atomic_claim32(at, value) __sync_bool_compare_and_swap(at, 0, value)
#define atomic_add64(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define atomic_claim64(at, value) __sync_val_compare_and_swap(at, 0, value)
#define atomic_peek64(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define load_acquire32(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define store_release32(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)

PS_FN void atomic_max64(uint64_t *at, uint64_t value)
{
    for (uint64_t old = atomic_peek64(at); old < value; old = atomic_peek64(at))
        __sync_bool_compare_and_swap(at, old, value);
}

PS_FN void atomic_add_double(uint64_t *at, double value)
{
    union {
        uint64_t bits;
        double number;
    } old, sum;

    do {
        old.bits = atomic_peek64(at);
        sum.number = old.number + value;
    } while (!__sync_bool_compare_and_swap(at, old.bits, sum.bits));
}

#endif

#endif
