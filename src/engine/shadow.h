/*
 * Stand-ins in RAM for a GPU's tables, so that the CPU can take some of its chunks. The shadow of a
 * join's table is a copy. That of a sink starts empty, and is merged into the table before the
 * backend next sees it.
 */
#ifndef PENSTOCK_ENGINE_SHADOW_H
#define PENSTOCK_ENGINE_SHADOW_H

#include "engine/flight.h"
#include "engine/table.h"

void shadows_start(void);

/*
 * Points a prepared task at the shadows of its tables. False, with the task as it was, if one is
 * too large, or is just being made.
 */
bool shadows_attach(struct flight *flight);

/* False if there is no memory for the merge, which leaves the table incomplete. */
bool shadow_dissolve(struct engine_table *table, struct buffer *buffer,
                     struct cpu_scratch *scratch);

#endif
