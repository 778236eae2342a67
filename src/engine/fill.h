/* Fills the cache from a chunk that has just been scanned, while its pages are still at hand. */
#ifndef PENSTOCK_ENGINE_FILL_H
#define PENSTOCK_ENGINE_FILL_H

#include "engine/flight.h"

/* The flight's `gpu_result` is overwritten. */
void fill_cache(struct flight *flight, struct cpu_scratch *scratch);

#endif
