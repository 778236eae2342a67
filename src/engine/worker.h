/* The threads that carry chunks from a file, through a device, to a backend. */
#ifndef PENSTOCK_ENGINE_WORKER_H
#define PENSTOCK_ENGINE_WORKER_H

#include "protocol/message.h"

/* Allocates the buffers, starts the GPU if there is one, describes it, and starts the threads. */
void workers_start(unsigned count, struct ps_device_info *gpu);

#endif
