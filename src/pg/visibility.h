/*
 * Which blocks may be read from a table's files, beneath the buffer manager. The protocol, and
 * why each step is where it is, is in docs/architecture.md.
 */
#ifndef PENSTOCK_PG_VISIBILITY_H
#define PENSTOCK_PG_VISIBILITY_H

#include "postgres.h"

#include "access/xlogdefs.h"
#include "storage/block.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct Visibility Visibility;

/* The gate. Plans are cached, so it is asked at every execution. */
bool visibility_permits_files(Relation relation, Snapshot snapshot);

Visibility *visibility_begin(Relation relation, BlockNumber block_count);
void visibility_end(Visibility *visibility);

/* The ranges given to the next two functions must lie within one page of the visibility map. */
uint32 visibility_blocks_left_in_map_page(BlockNumber block);

/* Before reading: sets each block's source to FILE or COPIED, and returns the map page's LSN. */
XLogRecPtr visibility_classify(Visibility *visibility, BlockNumber first, uint32 count,
                               uint8 *sources);

/*
 * After reading: changes FILE to UNREAD for each block that is no longer all-visible. Returns
 * false if none can be trusted, because some bit may have been cleared and set again.
 */
bool visibility_confirm(Visibility *visibility, BlockNumber first, uint32 count, uint8 *sources,
                        XLogRecPtr lsn);

#endif
