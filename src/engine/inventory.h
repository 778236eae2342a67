/* The resident cache, a file at a time: listing what it holds, and dropping that. */
#ifndef PENSTOCK_ENGINE_INVENTORY_H
#define PENSTOCK_ENGINE_INVENTORY_H

#include "engine/task.h"

/* Serves a LIST, ZONES or EVICT request. */
void inventory_serve(struct task *task);

/* Frees what was cached of files that have been dropped, truncated or rewritten. */
void inventory_sweep(void);

#endif
