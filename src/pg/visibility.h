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

#include "protocol/cache.h"

typedef struct Visibility Visibility;

/* The gate. Plans are cached, so it is asked at every execution. */
bool visibility_permits_files(Relation relation, Snapshot snapshot);

Visibility *visibility_begin(Relation relation, BlockNumber block_count);
void visibility_end(Visibility *visibility);

/* The blocks given to the functions below must lie within one page of the visibility map. */

/* Sets a mask of all-visible blocks for each piece of a range, and returns the map page's LSN. */
XLogRecPtr visibility_read_map(Visibility *visibility, BlockNumber first, BlockNumber end,
                               uint32 piece_blocks, struct ps_block_mask *masks);

/* Before reading a piece: does that, and changes COPIED to FILE where the file is current. */
XLogRecPtr visibility_classify(Visibility *visibility, BlockNumber first, uint32 count,
                               uint8 *sources, struct ps_block_mask *all_visible);

/*
 * After reading: changes FILE to UNREAD for each block that is no longer all-visible. Returns
 * false if none can be trusted, because some bit may have been cleared and set again.
 */
bool visibility_confirm(Visibility *visibility, BlockNumber first, uint32 count, uint8 *sources,
                        XLogRecPtr lsn);

#endif
