/*
 * The GPU driver: a stream and device memory for each buffer. Once it has started, any CUDA error
 * ends the engine, because a faulted context cannot be trusted or repaired.
 */
#ifndef PENSTOCK_ENGINE_GPU_H
#define PENSTOCK_ENGINE_GPU_H

#include <stdbool.h>

#include "engine/buffer.h"
#include "engine/task.h"

/* Prepares the first GPU to serve the buffers, or records in `info` why it cannot. */
void gpu_start(struct buffer *buffers, unsigned count, struct ps_device_info *info);

/*
 * Starts to copy a buffer's job and the first `input_bytes` of its pages to the GPU, and to run a
 * kernel on them that writes to the buffer's `gpu_result`. `program` may be NULL.
 */
void gpu_launch(struct buffer *buffer, const struct program *program, enum gpu_kernel kernel,
                size_t input_bytes, unsigned blocks);

/* Whether that has finished. */
bool gpu_finished(struct buffer *buffer, bool wait);

/* Device memory: the host must not dereference it. NULL if there is too little. */
uint8_t *gpu_allocate(size_t bytes);
void gpu_free(uint8_t *memory);

/* These queue on a buffer's stream. Either side of a copy may be host or device memory. */
void gpu_copy(struct buffer *buffer, void *to, const void *from, size_t bytes);
void gpu_zero(struct buffer *buffer, void *memory, size_t bytes);

/*
 * Exports each buffer's input, as the GPU holds it, as a dma-buf. The first call does the work.
 * Returns NULL, or why it could not be done, which leaves the GPU as usable as before.
 */
const char *gpu_export(void);

/* After that: the dma-buf, and the device address of the struct buffer_input that it begins with.
 */
int gpu_exported_input(const struct buffer *buffer, uint8_t **input);

#endif
