/*
 * The GPU driver: a stream and device memory for each buffer. Once it has started, any CUDA error
 * ends the engine, because a faulted context cannot be trusted or repaired.
 */
#ifndef PENSTOCK_ENGINE_GPU_H
#define PENSTOCK_ENGINE_GPU_H

#include "engine/buffer.h"
#include "engine/task.h"

/* Start-up. Each of these three records in `info` why it failed. */

/* The address of CUDA's device number `ordinal`. False, with no problem, after the last one. */
bool gpu_find(int ordinal, char address[PS_ADDRESS_BYTES], struct ps_device_info *info);

/* Makes that card the engine's device number `device`, with a context of its own. */
bool gpu_open(unsigned device, int ordinal, struct ps_device_info *info);

/* From now on the buffers work with this device's memory, and with no other GPU's. */
bool gpu_adopt(unsigned device, struct buffer *buffers, unsigned count,
               struct ps_device_info *info);

/*
 * Starts to copy a buffer's job and the first `input_bytes` of its pages to the GPU, and to run a
 * kernel on them that writes to the buffer's `gpu_result`. `program` may be NULL.
 */
void gpu_launch(struct buffer *buffer, const struct program *program, enum gpu_kernel kernel,
                size_t input_bytes, unsigned blocks);

/* Whether that has finished. */
bool gpu_finished(struct buffer *buffer, bool wait);

/* Waits for work that is likely to be short. */
void gpu_wait_alertly(struct buffer *buffer);

/* Device memory: the host must not dereference it. NULL if there is too little. */
uint8_t *gpu_allocate(unsigned device, size_t bytes);
void gpu_free(unsigned device, uint8_t *memory);

/* These queue on a buffer's stream. Either side of a copy may be host or device memory. */
void gpu_copy(struct buffer *buffer, void *to, const void *from, size_t bytes);
void gpu_zero(struct buffer *buffer, void *memory, size_t bytes);

/*
 * Exports each buffer's input, as the GPU holds it, as a dma-buf. The first call does the work.
 * Returns NULL, or why it could not be done, which leaves the GPU as usable as before.
 */
const char *gpu_export(unsigned device);

/* After that: the dma-buf, and the device address of the struct buffer_input that it begins with.
 */
int gpu_exported_input(const struct buffer *buffer, uint8_t **input);

#endif
