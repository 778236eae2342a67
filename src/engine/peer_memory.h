/*
 * Memory that drives can write a chunk into. For the GPU it is a buffer's own device memory. The
 * CPU has some only if PENSTOCK_DMA_HEAP names a dma-heap, which is how the lab stands in for a
 * GPU.
 */
#ifndef PENSTOCK_ENGINE_PEER_MEMORY_H
#define PENSTOCK_ENGINE_PEER_MEMORY_H

#include "engine/buffer.h"
#include "protocol/message.h"

struct peer_memory {
    struct buffer *buffer; /* that it belongs to */
    unsigned device;
    int dmabuf;
    uint32_t pages_offset; /* within the dma-buf */
    uint8_t *pages;        /* as the device addresses them */
};

/* NULL if a device has such memory, else why not. */
const char *peer_memory_obstacle(unsigned device);

/* Returns 0 or -errno. The memory lasts as long as the engine. */
int peer_memory_open(struct peer_memory *memory, struct buffer *buffer, unsigned device);

/* Copies to or from it. With `wait` false a GPU may go on reading `from` until its next kernel. */
void peer_memory_copy(const struct peer_memory *memory, void *to, const void *from, size_t bytes,
                      bool wait);

#endif
