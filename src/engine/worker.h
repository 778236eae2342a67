/* The threads that carry chunks from a file, through a device, to a backend. */
#ifndef PENSTOCK_ENGINE_WORKER_H
#define PENSTOCK_ENGINE_WORKER_H

#include "engine/devices.h"

/*
 * Shares out the greeting's threads among the opened GPUs, gives those their buffers, and starts
 * the threads. A GPU that cannot take its buffers gets a problem, and its threads serve the CPU.
 */
void workers_start(const struct devices *devices, struct ps_greeting *engine);

#endif
