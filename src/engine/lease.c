/* An owner's leases form a chain, oldest first, in which each holds a reference to the next. */
#include "engine/lease.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "engine/heap.h"
#include "engine/host.h"

struct lease {
    atomic_uint references;

    /* What was retired while it was the newest. */
    struct lease *next;
    struct heap *heap;
    uint8_t *memory;
    size_t bytes;
};

struct lease *lease_take(struct lease **current)
{
    if (!*current) {
        *current = host_allocate(sizeof(**current));
        (*current)->references = 1;
    }
    (*current)->references++;
    return *current;
}

void lease_retire(struct lease **current, struct heap *heap, uint8_t *memory, size_t bytes)
{
    struct lease *lease = *current;

    if (!lease) {
        heap_free(heap, memory, bytes);
        return;
    }
    *current = NULL;
    lease->next = lease_take(current);
    lease->heap = heap;
    lease->memory = memory;
    lease->bytes = bytes;
    lease_release(lease);
}

void lease_release(struct lease *lease)
{
    while (lease && --lease->references == 0) {
        struct lease *next = lease->next;

        if (lease->memory)
            heap_free(lease->heap, lease->memory, lease->bytes);
        free(lease);
        lease = next;
    }
}
