/* A table as one scan sees it through the buffer manager, with the checks of a stock scan. */
#ifndef PENSTOCK_PG_HEAP_H
#define PENSTOCK_PG_HEAP_H

#include "postgres.h"

#include "access/htup.h"
#include "storage/buf.h"
#include "storage/bufpage.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct Heap {
    Relation relation;
    Snapshot snapshot;
    BlockNumber block_count; /* fixed when the scan starts */
    BufferAccessStrategy strategy;
} Heap;

void heap_start(Heap *heap, BlockNumber block_count);

/* Copies a block to `copy`, with the line pointers of tuples that the snapshot cannot see unused.
 */
void heap_copy_visible(const Heap *heap, BlockNumber block, Page copy);

/* Points `tuple` at an item of a page; false if there is no tuple there. */
bool heap_page_tuple(const Heap *heap, Page page, BlockNumber block, OffsetNumber item,
                     HeapTuple tuple);

#endif
