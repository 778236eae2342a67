#include "engine/heap.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "engine/gpu.h"
#include "engine/host.h"

#define SEGMENT_BYTES ((size_t)32 << 20)
#define GRANULE ((size_t)256)

/* Free memory within a segment. The list is in address order, and neighbours are merged. */
struct hole {
    struct hole *next;
    uint8_t *start;
    size_t bytes;
};

struct segment {
    struct segment *next;
    uint8_t *start;
    size_t bytes;
    struct hole *holes;
};

struct heap {
    pthread_mutex_t lock;
    unsigned device;
    uint64_t limit;
    uint64_t spare;
    uint64_t reserved;
    uint64_t used;
    struct segment *segments;
};

static _Atomic uint64_t reserved_on[PS_MAX_DEVICES];

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

struct heap *heap_create(unsigned device, uint64_t limit, uint64_t spare)
{
    struct heap *heap = host_allocate(sizeof(*heap));

    pthread_mutex_init(&heap->lock, NULL);
    heap->device = device;
    heap->limit = limit;
    heap->spare = spare;
    return heap;
}

uint64_t heap_reserved_bytes(unsigned device)
{
    return reserved_on[device];
}

static void release_empty_segments(struct heap *heap, uint64_t spare)
{
    for (struct segment **link = &heap->segments; *link && heap->reserved - heap->used > spare;) {
        struct segment *segment = *link;

        if (!segment->holes || segment->holes->bytes < segment->bytes) {
            link = &segment->next;
            continue;
        }
        if (heap->device != PS_DEVICE_CPU)
            gpu_free(heap->device, segment->start);
        else
            munmap(segment->start, segment->bytes);
        heap->reserved -= segment->bytes;
        reserved_on[heap->device] -= segment->bytes;
        *link = segment->next;
        free(segment->holes);
        free(segment);
    }
}

static struct hole *new_hole(uint8_t *start, size_t bytes, struct hole *next)
{
    struct hole *hole = host_allocate(sizeof(*hole));

    *hole = (struct hole){next, start, bytes};
    return hole;
}

static struct segment *add_segment(struct heap *heap, size_t needed)
{
    size_t bytes = round_up(needed, SEGMENT_BYTES);

    if (heap->reserved + bytes > heap->limit)
        release_empty_segments(heap, 0);
    if (bytes > heap->limit - heap->reserved)
        bytes = (heap->limit - heap->reserved) / GRANULE * GRANULE;
    if (bytes < needed)
        return NULL;

    uint8_t *start =
        heap->device != PS_DEVICE_CPU ? gpu_allocate(heap->device, bytes) : host_map(bytes);
    if (!start)
        return NULL;

    struct segment *segment = host_allocate(sizeof(*segment));
    *segment = (struct segment){heap->segments, start, bytes, new_hole(start, bytes, NULL)};
    heap->segments = segment;
    heap->reserved += bytes;
    reserved_on[heap->device] += bytes;
    return segment;
}

static uint8_t *carve(struct segment *segment, size_t bytes)
{
    for (struct hole **link = &segment->holes; *link; link = &(*link)->next) {
        struct hole *hole = *link;
        uint8_t *memory = hole->start;

        if (hole->bytes < bytes)
            continue;
        hole->start += bytes;
        hole->bytes -= bytes;
        if (hole->bytes == 0) {
            *link = hole->next;
            free(hole);
        }
        return memory;
    }
    return NULL;
}

uint8_t *heap_allocate(struct heap *heap, size_t bytes)
{
    uint8_t *memory = NULL;

    bytes = round_up(bytes, GRANULE);
    pthread_mutex_lock(&heap->lock);
    for (struct segment *segment = heap->segments; segment && !memory; segment = segment->next)
        memory = carve(segment, bytes);
    if (!memory && add_segment(heap, bytes))
        memory = carve(heap->segments, bytes);
    heap->used += memory ? bytes : 0;
    pthread_mutex_unlock(&heap->lock);
    return memory;
}

static void merge_with_next(struct hole *hole)
{
    struct hole *next = hole->next;

    if (next && hole->start + hole->bytes == next->start) {
        hole->bytes += next->bytes;
        hole->next = next->next;
        free(next);
    }
}

void heap_free(struct heap *heap, uint8_t *memory, size_t bytes)
{
    bytes = round_up(bytes, GRANULE);
    pthread_mutex_lock(&heap->lock);

    struct segment *segment = heap->segments;
    while (memory < segment->start || memory >= segment->start + segment->bytes)
        segment = segment->next;

    struct hole *before = NULL;
    struct hole **link = &segment->holes;
    for (; *link && (*link)->start < memory; link = &(*link)->next)
        before = *link;
    *link = new_hole(memory, bytes, *link);
    merge_with_next(*link);
    if (before)
        merge_with_next(before);

    heap->used -= bytes;
    if (segment->holes->bytes == segment->bytes)
        release_empty_segments(heap, heap->spare);
    pthread_mutex_unlock(&heap->lock);
}

void device_copy(unsigned device, struct buffer *buffer, void *to, const void *from, size_t bytes)
{
    if (bytes > 0 && device != PS_DEVICE_CPU)
        gpu_copy(buffer, to, from, bytes);
    else if (bytes > 0)
        memcpy(to, from, bytes);
}

void device_zero(unsigned device, struct buffer *buffer, void *memory, size_t bytes)
{
    if (bytes > 0 && device != PS_DEVICE_CPU)
        gpu_zero(buffer, memory, bytes);
    else if (bytes > 0)
        memset(memory, 0, bytes);
}

void device_wait(unsigned device, struct buffer *buffer)
{
    if (device != PS_DEVICE_CPU)
        gpu_wait_alertly(buffer);
}
