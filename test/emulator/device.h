/*
 * The device behind the mock driver in test/mock/libcuda.c. It runs src/kernels/gpu.cu on the CPU,
 * to check its logic and the engine's use of the driver. It says nothing about the code that nvcc
 * makes, about real concurrency or about speed.
 *
 *   memory.c     contexts and device memory
 *   stream.c     copies and launches, put off until their stream is asked about
 *   block.c      a block's threads as fibers, and their barriers
 *   kernels.cpp  gpu.cu, with what CUDA C++ has built in from intrinsics.h
 */
#ifndef PENSTOCK_TEST_EMULATOR_DEVICE_H
#define PENSTOCK_TEST_EMULATOR_DEVICE_H

#include <stdint.h>

#define CARDS 2
#define OUT_OF_MEMORY 2
#define INVALID_CONTEXT 201
#define WARP_THREADS 32
#define MAX_BLOCK_THREADS 256
#define KERNEL_ARGUMENTS 5 /* all pointers: see kernels/job.h */

/* What memory holds before it is written. As a pointer it is invalid, and as a count huge. */
#define POISON 0xa5

/* The calling thread's, or NULL. */
const void *current_context(void);

typedef void (*kernel_function)(void *, void *, void *, void *, void *);

struct launch {
    kernel_function kernel;
    unsigned blocks;
    unsigned threads;
    void *arguments[KERNEL_ARGUMENTS];
};

/* NULL if there is none of that name. */
kernel_function find_kernel(const char *name);
void run_grid(const struct launch *launch);

/* The rest is for the kernels. Grids and blocks have one dimension. */
struct dimensions {
    unsigned x;
};

extern struct dimensions threadIdx, blockIdx, blockDim;

/*
 * Barriers, named by their place in the source. Every thread must come to the same one, which is
 * more than CUDA asks: it excuses threads that have returned. A warp's threads each bring a value,
 * and get all of them until their next barrier.
 */
void meet_block(const char *place);
const uint32_t *meet_warp(const char *place, uint32_t mask, uint32_t value);

/* Now and then, lets other threads of the block run first. */
void maybe_yield(void);

#endif
