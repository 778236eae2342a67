/*
 * Memory on a device, carved from large segments: allocating from the GPU's driver is slow, and
 * freeing to it stalls every stream. Any thread may call these.
 */
#ifndef PENSTOCK_ENGINE_HEAP_H
#define PENSTOCK_ENGINE_HEAP_H

#include <stddef.h>
#include <stdint.h>

#include "engine/buffer.h"

struct heap;

/* It holds at most `limit` bytes, and gives empty segments back while more than `spare` are free.
 */
struct heap *heap_create(unsigned device, uint64_t limit, uint64_t spare);

/* Not zeroed. NULL if the limit or the device is exhausted. */
uint8_t *heap_allocate(struct heap *heap, size_t bytes);
void heap_free(struct heap *heap, uint8_t *memory, size_t bytes);

/* What all heaps have taken from a device. */
uint64_t heap_reserved_bytes(unsigned device);

/* For either device's memory, on a buffer's stream. Nothing is done until device_wait(). */
void device_copy(unsigned device, struct buffer *buffer, void *to, const void *from, size_t bytes);
void device_zero(unsigned device, struct buffer *buffer, void *memory, size_t bytes);
void device_wait(unsigned device, struct buffer *buffer);

#endif
