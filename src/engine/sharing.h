/*
 * Sharing a GPU's scan with the CPU. A thread must copy a chunk out of the page cache for either
 * device, and with a light program it can scan the chunk, while that is in its own cache, in less
 * time than it takes to fill a GPU's buffer. So each program measures what both ways cost a thread.
 */
#ifndef PENSTOCK_ENGINE_SHARING_H
#define PENSTOCK_ENGINE_SHARING_H

#include "engine/flight.h"

/* The timing of one chunk. It outlives the task. */
struct sample {
    struct program *program;
    enum ps_device device;
    uint32_t pages;
    uint64_t began_ns;
};

/* For a chunk from the page cache. */
bool sharing_is_possible(const struct task *task);

/* Moves the prepared task to the CPU, if that is the better device for it now. */
struct sample sharing_place(struct flight *flight, bool gpu_is_behind);

/* Once the thread has scanned the chunk, or has launched it. */
void sharing_learn(struct sample sample);

#endif
