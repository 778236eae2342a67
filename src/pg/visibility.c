#include "pg/visibility.h"

#include "access/htup_details.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "protocol/message.h"

#define BLOCKS_PER_MAP_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE \
    ((uint32)(BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_MAP_BYTE)

/* Looking up one block costs about as much as sweeping this many buffer descriptors. */
#define SWEPT_PER_LOOKUP 50

/* A sweep serves this many blocks for each buffer, which bounds both its time and its memory. */
#define SWEEP_REACH 8

struct Visibility {
    Relation relation;
    BlockNumber block_count;
    Buffer map_buffer;
    uint64 lookups;

    /* The last sweep: the map pages' LSNs from just before it, and the dirty blocks it found. */
    uint32 swept_first_page;
    uint32 swept_pages;
    XLogRecPtr *swept_lsns;
    uint8 *swept_dirty;
};

/*
 * A file made in this transaction can change while its map bits and their LSN do not. Making one
 * rewrites the pg_class row; unlike the relcache's flags, parallel workers can see that too.
 */
static bool altered_in_this_transaction(Relation relation)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(relation)));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(relation));

    bool altered = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
    ReleaseSysCache(row);
    return altered;
}

bool visibility_permits_files(Relation relation, Snapshot snapshot)
{
    return RelationIsPermanent(relation) && !IsSystemRelation(relation) &&
           snapshot->snapshot_type == SNAPSHOT_MVCC && !IsolationIsSerializable() &&
           !compat_snapshots_expire() && !altered_in_this_transaction(relation);
}

Visibility *visibility_begin(Relation relation, BlockNumber block_count)
{
    Visibility *visibility = palloc0(sizeof(Visibility));

    visibility->relation = relation;
    visibility->block_count = block_count;
    return visibility;
}

void visibility_end(Visibility *visibility)
{
    if (BufferIsValid(visibility->map_buffer))
        ReleaseBuffer(visibility->map_buffer);
}

uint32 visibility_blocks_left_in_map_page(BlockNumber block)
{
    return BLOCKS_PER_MAP_PAGE - block % BLOCKS_PER_MAP_PAGE;
}

/* Under the lock, because a bit is set before the page's LSN moves. */
static XLogRecPtr read_map(Visibility *visibility, BlockNumber first, uint32 count,
                           bool *all_visible)
{
    visibilitymap_get_status(visibility->relation, first, &visibility->map_buffer);
    if (!BufferIsValid(visibility->map_buffer)) {
        for (uint32 i = 0; i < count; i++)
            all_visible[i] = false;
        return InvalidXLogRecPtr;
    }

    LockBuffer(visibility->map_buffer, BUFFER_LOCK_SHARE);

    Page page = BufferGetPage(visibility->map_buffer);
    const uint8 *map = (const uint8 *)PageGetContents(page);
    XLogRecPtr lsn = PageGetLSN(page);

    for (uint32 i = 0, at = first % BLOCKS_PER_MAP_PAGE; i < count; i++, at++)
        all_visible[i] =
            (map[at / BLOCKS_PER_MAP_BYTE] >> (at % BLOCKS_PER_MAP_BYTE * BITS_PER_HEAPBLOCK)) &
            VISIBILITYMAP_ALL_VISIBLE;
    LockBuffer(visibility->map_buffer, BUFFER_LOCK_UNLOCK);
    return lsn;
}

static bool buffer_is_dirty(int buffer_id)
{
    return pg_atomic_read_u32(&GetBufferDescriptor(buffer_id)->state) & BM_DIRTY;
}

static bool lookup_is_dirty(Visibility *visibility, BlockNumber block)
{
    BufferTag tag;

    compat_buffer_tag(&tag, visibility->relation, block);

    uint32 hash = BufTableHashCode(&tag);
    LWLock *partition = BufMappingPartitionLock(hash);

    LWLockAcquire(partition, LW_SHARED);

    int buffer_id = BufTableLookup(&tag, hash);
    bool dirty = buffer_id >= 0 && buffer_is_dirty(buffer_id);

    LWLockRelease(partition);
    visibility->lookups++;
    return dirty;
}

/*
 * Needs no locks. A buffer keeps its tag for as long as it is dirty, so a tag that is read while
 * it changes belongs to a block that has reached its file, and at worst marks a clean block.
 */
static void sweep_buffers(Visibility *visibility)
{
    uint64 first = (uint64)visibility->swept_first_page * BLOCKS_PER_MAP_PAGE;
    uint64 count = (uint64)visibility->swept_pages * BLOCKS_PER_MAP_PAGE;

    memset(visibility->swept_dirty, 0, count / BITS_PER_BYTE);
    for (int buffer_id = 0; buffer_id < NBuffers; buffer_id++) {
        if (buffer_id % 65536 == 0)
            CHECK_FOR_INTERRUPTS();
        if (!buffer_is_dirty(buffer_id))
            continue;
        pg_read_barrier();

        BufferTag tag = GetBufferDescriptor(buffer_id)->tag;
        uint64 at = tag.blockNum - first;

        if (at < count && compat_tag_is_in_heap(&tag, visibility->relation))
            visibility->swept_dirty[at / BITS_PER_BYTE] |= 1 << at % BITS_PER_BYTE;
    }
}

/* The map is read first. While a page's LSN stays the same, no bit on it has been set since. */
static void sweep_from(Visibility *visibility, uint32 map_page)
{
    uint32 reach = (uint32)((uint64)NBuffers * SWEEP_REACH / BLOCKS_PER_MAP_PAGE) + 1;
    uint32 pages_left = (visibility->block_count - 1) / BLOCKS_PER_MAP_PAGE + 1 - map_page;

    visibility->swept_first_page = map_page;
    visibility->swept_pages = Min(reach, pages_left);
    if (!visibility->swept_lsns) { /* later sweeps are no larger */
        MemoryContext context = GetMemoryChunkContext(visibility);
        Size pages = visibility->swept_pages;

        visibility->swept_lsns = MemoryContextAlloc(context, pages * sizeof(XLogRecPtr));
        visibility->swept_dirty =
            MemoryContextAlloc(context, pages * BLOCKS_PER_MAP_PAGE / BITS_PER_BYTE);
    }
    for (uint32 i = 0; i < visibility->swept_pages; i++)
        visibility->swept_lsns[i] =
            read_map(visibility, (map_page + i) * BLOCKS_PER_MAP_PAGE, 0, NULL);
    sweep_buffers(visibility);
}

/* A scan may stop early, so it sweeps only once lookups have cost as much as a sweep would. */
static bool sweep_is_due(const Visibility *visibility, BlockNumber block)
{
    uint32 break_even = (uint32)NBuffers / SWEPT_PER_LOOKUP;

    return block / BLOCKS_PER_MAP_PAGE >= visibility->swept_first_page + visibility->swept_pages &&
           visibility->lookups > break_even && visibility->block_count - block > break_even;
}

static bool swept_is_dirty(const Visibility *visibility, BlockNumber block)
{
    uint32 at = block - visibility->swept_first_page * BLOCKS_PER_MAP_PAGE;

    return visibility->swept_dirty[at / BITS_PER_BYTE] >> at % BITS_PER_BYTE & 1;
}

XLogRecPtr visibility_classify(Visibility *visibility, BlockNumber first, uint32 count,
                               uint8 *sources)
{
    bool all_visible[PS_CHUNK_PAGES];

    if (sweep_is_due(visibility, first))
        sweep_from(visibility, first / BLOCKS_PER_MAP_PAGE);

    XLogRecPtr lsn = read_map(visibility, first, count, all_visible);
    uint32 page = first / BLOCKS_PER_MAP_PAGE - visibility->swept_first_page;
    bool swept = page < visibility->swept_pages && visibility->swept_lsns[page] == lsn;

    for (uint32 i = 0; i < count; i++) {
        bool current = all_visible[i] && !(swept ? swept_is_dirty(visibility, first + i)
                                                 : lookup_is_dirty(visibility, first + i));

        sources[i] = current ? PS_SOURCE_FILE : PS_SOURCE_COPIED;
    }
    return lsn;
}

bool visibility_confirm(Visibility *visibility, BlockNumber first, uint32 count, uint8 *sources,
                        XLogRecPtr lsn)
{
    bool all_visible[PS_CHUNK_PAGES];

    if (read_map(visibility, first, count, all_visible) != lsn)
        return false;
    for (uint32 i = 0; i < count; i++)
        if (sources[i] == PS_SOURCE_FILE && !all_visible[i])
            sources[i] = PS_SOURCE_UNREAD;
    return true;
}
