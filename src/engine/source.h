/*
 * Getting a chunk's pages to where a device can scan them. When a read is complete the flight's
 * `pages` is set, the backend's copies are in place, and the job marks what could not be read.
 */
#ifndef PENSTOCK_ENGINE_SOURCE_H
#define PENSTOCK_ENGINE_SOURCE_H

#include "engine/peer.h"

/* One worker's. Create it on that thread. */
struct source;
struct source *source_create(struct peer *peer);

/* Returns PS_READ_AUTO, with the reason in the task's reply, if the named path cannot be used. */
enum ps_read_path source_choose(struct source *source, struct flight *flight);

/* PS_READ_PAGE_CACHE: reads a range now, to the start of the buffer. */
void source_read_now(struct flight *flight, struct page_range range);

/* The other paths: starts to read the whole chunk, by the path in the task's reply. */
void source_start(struct source *source, struct flight *flight);

/* A flight whose read is complete, or NULL. Waits up to `wait_ns` for one. */
struct flight *source_finish(struct source *source, long wait_ns);

#endif
