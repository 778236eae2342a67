/* Contexts, and device memory: the host's, but poisoned at first and between guard pages. */
#include <sys/mman.h>
#include <sys/param.h>

#include "../mock/fault.h"
#include "device.h"

#define ALIGNMENT 256 /* what cuMemAlloc promises */

/* A mapping is a page that holds its size, a guard page, the memory, and a guard page. */
#define PAGES_BEFORE 2

static const char contexts[CARDS];
static thread_local const void *current;

const void *current_context(void)
{
    return current;
}

int cuCtxCreate_v2(const void **context, unsigned flags, int card)
{
    *context = current = &contexts[card];
    return fault("cuCtxCreate_v2");
}

int cuCtxSetCurrent(const void *context)
{
    current = context;
    return fault("cuCtxSetCurrent");
}

int cuMemAlloc_v2(void **memory, size_t bytes)
{
    int error = current ? fault("cuMemAlloc_v2") : INVALID_CONTEXT;

    if (error)
        return error;

    size_t page = (size_t)getpagesize();
    size_t usable = roundup(bytes, page);
    size_t mapped = usable + (PAGES_BEFORE + 1) * page;
    char *mapping = mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return OUT_OF_MEMORY;

    char *start = mapping + PAGES_BEFORE * page;
    if (mprotect(mapping, page, PROT_READ | PROT_WRITE) < 0 ||
        mprotect(start, usable, PROT_READ | PROT_WRITE) < 0) {
        munmap(mapping, mapped);
        return OUT_OF_MEMORY;
    }
    *(size_t *)mapping = mapped;
    memset(start, POISON, usable);
    *memory = start + usable - roundup(bytes, ALIGNMENT);
    return 0;
}

int cuMemFree_v2(char *memory)
{
    size_t page = (size_t)getpagesize();
    size_t *mapping = (size_t *)(memory - (uintptr_t)memory % page - PAGES_BEFORE * page);

    return munmap(mapping, *mapping);
}
