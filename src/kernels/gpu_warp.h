/* What the threads of a warp compute together. All of them must make each call. */
#ifndef PENSTOCK_KERNELS_GPU_WARP_H
#define PENSTOCK_KERNELS_GPU_WARP_H

#include "kernels/job.h"
#include "kernels/target.h"

#define WHOLE_WARP 0xffffffffu

PS_FN uint32_t warp_lane(void)
{
    return threadIdx.x % GPU_WARP;
}

PS_FN uint32_t warp_xor(uint32_t value)
{
    for (int distance = GPU_WARP / 2; distance > 0; distance /= 2)
        value ^= __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

/* The sum over this thread and those before it. */
PS_FN uint32_t warp_running_sum(uint32_t value)
{
    for (uint32_t distance = 1; distance < GPU_WARP; distance *= 2) {
        uint32_t before = __shfl_up_sync(WHOLE_WARP, value, distance);
        value += warp_lane() >= distance ? before : 0;
    }
    return value;
}

PS_FN uint32_t warp_sum(uint32_t value)
{
    return __shfl_sync(WHOLE_WARP, warp_running_sum(value), GPU_WARP - 1);
}

#endif
