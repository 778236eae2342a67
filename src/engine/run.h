/* Running a task's program on a device, once its input is at hand. */
#ifndef PENSTOCK_ENGINE_RUN_H
#define PENSTOCK_ENGINE_RUN_H

#include "engine/flight.h"

/* Fills in the flight's job. False if the program does not suit the client's tables. */
bool run_prepare(struct flight *flight);

/* Scans a range of a chunk, which is at the flight's `pages`. */
void run_pages_on_cpu(struct flight *flight, struct cpu_scratch *scratch, struct page_range range);
void run_pages_on_gpu(struct flight *flight);

/* Serves a lookup. Returns true if it has started work on the GPU. */
bool run_lookup(struct flight *flight, struct cpu_scratch *scratch);

/* Once the device has finished: puts the outcome in the task's slot, and fills the cache. */
void run_finish(struct flight *flight, struct cpu_scratch *scratch);

#endif
