#include "engine/peer_memory.h"

#include <stdlib.h>
#include <string.h>

#include "engine/gpu.h"
#include "storage/p2p.h"

static const char *heap_path(void)
{
    return getenv("PENSTOCK_DMA_HEAP");
}

const char *peer_memory_obstacle(unsigned device)
{
    if (device != PS_DEVICE_CPU)
        return gpu_export(device);
    return heap_path() ? NULL : "it needs a GPU, and this scan runs on the CPU";
}

int peer_memory_open(struct peer_memory *memory, struct buffer *buffer, unsigned device)
{
    *memory = (struct peer_memory){
        .buffer = buffer, .device = device, .pages_offset = offsetof(struct buffer_input, pages)};
    uint8_t *input;

    memory->dmabuf =
        device != PS_DEVICE_CPU
            ? gpu_exported_input(buffer, &input)
            : storage_dma_heap_allocate(heap_path(), sizeof(struct buffer_input), &input);
    if (memory->dmabuf < 0)
        return memory->dmabuf;
    memory->pages = input + memory->pages_offset;
    return 0;
}

void peer_memory_copy(const struct peer_memory *memory, void *to, const void *from, size_t bytes,
                      bool wait)
{
    if (memory->device == PS_DEVICE_CPU) {
        memcpy(to, from, bytes);
        return;
    }
    gpu_copy(memory->buffer, to, from, bytes);
    if (wait)
        gpu_finished(memory->buffer, true);
}
