/*
 * One block runs at a time, each of its threads a fiber. They change over only at barriers and
 * atomics. The order is pseudo-random, and favours the threads that woke last, so that one warp
 * gets as far ahead of the others as the barriers let it.
 */
#undef _FORTIFY_SOURCE /* its longjmp refuses to change stacks */

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <ucontext.h>

#include "device.h"

#define STACK_BYTES (64 << 10)
#define GUARD_BYTES (64 << 10)
#define YIELD_ONE_IN 8

#define FAIL(format, ...) (warnx("emulator: block %u: " format, blockIdx.x, __VA_ARGS__), abort())

struct barrier {
    const char *place;
    unsigned arrived;
};

struct warp {
    struct barrier barrier;
    uint32_t brought[WARP_THREADS];
    uint32_t shown[WARP_THREADS];
};

struct dimensions threadIdx, blockIdx, blockDim;

/* The linker's names for the bounds of every __shared__ variable. */
extern char __start_shared_memory[], __stop_shared_memory[];

/* The lock covers all of this file's state. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct launch *running;
static jmp_buf host;
static jmp_buf fibers[MAX_BLOCK_THREADS];
static unsigned ready[MAX_BLOCK_THREADS];
static unsigned ready_count;
static struct barrier block_barrier;
static struct warp warps[MAX_BLOCK_THREADS / WARP_THREADS];

static unsigned random_below(unsigned limit)
{
    static uint64_t state;

    state = state * 6364136223846793005u + 1;
    return (unsigned)((state >> 32) * limit >> 32);
}

/* Takes one of the last `choices` threads that are ready. */
static unsigned take_ready(unsigned choices)
{
    unsigned *chosen = &ready[ready_count - 1 - random_below(MIN(choices, ready_count))];
    unsigned thread = *chosen;

    *chosen = ready[--ready_count];
    return thread;
}

/* Saves the caller in `self` and runs a ready thread, or the host if there is none. */
static void switch_away(jmp_buf self, unsigned choices)
{
    if (_setjmp(self))
        return;
    if (ready_count == 0)
        _longjmp(host, 1);
    threadIdx.x = take_ready(choices);
    _longjmp(fibers[threadIdx.x], 1);
}

void maybe_yield(void)
{
    if (random_below(YIELD_ONE_IN) > 0)
        return;
    ready[ready_count++] = threadIdx.x;
    switch_away(fibers[threadIdx.x], MAX_BLOCK_THREADS);
}

/* Wakes the threads from `first` on, keeping warps together but beginning with any of them. */
static void wake(unsigned first, unsigned count)
{
    unsigned start = random_below(count / WARP_THREADS) * WARP_THREADS;

    for (unsigned i = start; i < count; i++)
        ready[ready_count++] = first + i;
    for (unsigned i = 0; i < start; i++)
        ready[ready_count++] = first + i;
}

/* The last of `count` threads to arrive wakes them all, and gets true. */
static bool arrive(struct barrier *barrier, const char *place, unsigned first, unsigned count)
{
    if (barrier->arrived > 0 && barrier->place != place)
        FAIL("divergent barrier: thread %u is at %s, and others at %s", threadIdx.x, place,
             barrier->place);
    barrier->place = place;
    if (++barrier->arrived < count)
        return false;
    barrier->arrived = 0;
    wake(first, count);
    return true;
}

void meet_block(const char *place)
{
    arrive(&block_barrier, place, 0, blockDim.x);
    switch_away(fibers[threadIdx.x], WARP_THREADS);
}

const uint32_t *meet_warp(const char *place, uint32_t mask, uint32_t value)
{
    struct warp *warp = &warps[threadIdx.x / WARP_THREADS];
    unsigned lane = threadIdx.x % WARP_THREADS;

    if (mask != UINT32_MAX)
        FAIL("%s has the mask %#x, and only whole warps are emulated", place, mask);
    warp->brought[lane] = value;
    if (arrive(&warp->barrier, place, threadIdx.x - lane, WARP_THREADS))
        memcpy(warp->shown, warp->brought, sizeof(warp->shown));
    switch_away(fibers[threadIdx.x], WARP_THREADS);
    return warp->shown;
}

static void run_fiber(void)
{
    for (;;) {
        switch_away(fibers[threadIdx.x], WARP_THREADS);

        void *const *arguments = running->arguments;
        running->kernel(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    }
}

/* ucontext only gets a fiber on to its stack, since each of its switches is a system call. */
static void create_fiber(unsigned thread)
{
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    ucontext_t context;

    if (guard == MAP_FAILED || mprotect(guard, GUARD_BYTES, PROT_NONE) < 0)
        err(EXIT_FAILURE, "emulator: could not allocate a stack");
    getcontext(&context);
    /* Stacks of one size would compete for the same few lines of the CPU's cache. */
    context.uc_stack =
        (stack_t){.ss_sp = guard + GUARD_BYTES, .ss_size = STACK_BYTES - thread * 64};
    makecontext(&context, run_fiber, 0);
    threadIdx.x = thread;
    if (!_setjmp(host))
        setcontext(&context);
}

[[gnu::constructor]]
static void create_fibers(void)
{
    for (unsigned thread = 0; thread < MAX_BLOCK_THREADS; thread++)
        create_fiber(thread);
}

static void check_is_empty(const struct barrier *barrier, unsigned count)
{
    if (barrier->arrived > 0)
        FAIL("divergent barrier: only %u of %u threads came to %s", barrier->arrived, count,
             barrier->place);
}

static void run_block(const struct launch *launch, unsigned block)
{
    pthread_mutex_lock(&lock);
    running = launch;
    blockIdx.x = block;
    blockDim.x = launch->threads;
    memset(__start_shared_memory, POISON,
           (uintptr_t)__stop_shared_memory - (uintptr_t)__start_shared_memory);
    wake(0, blockDim.x);
    switch_away(host, WARP_THREADS);
    for (unsigned i = 0; i < blockDim.x / WARP_THREADS; i++)
        check_is_empty(&warps[i].barrier, WARP_THREADS);
    check_is_empty(&block_barrier, blockDim.x);
    pthread_mutex_unlock(&lock);
}

/* Backwards, since nothing may depend on the order of blocks. */
void run_grid(const struct launch *launch)
{
    for (unsigned block = launch->blocks; block-- > 0;)
        run_block(launch, block);
}

kernel_function find_kernel(const char *name)
{
    return (kernel_function)dlsym(RTLD_DEFAULT, name);
}
