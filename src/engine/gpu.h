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

/* Starts to copy a buffer's input to the GPU and scan it, into the buffer's `gpu_result`. */
void gpu_launch(struct buffer *buffer, const struct program *program);

/* Whether that has finished. */
bool gpu_finished(struct buffer *buffer, bool wait);

#endif
