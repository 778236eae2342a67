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
    uint64 lookups; /* since the last sweep */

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

/* The all-visible bits of up to 32 blocks, from number `at` of a map page. */
static uint64 extract_bits(const uint8 *map, uint32 at, uint32 count)
{
    uint32 skipped = at % BLOCKS_PER_MAP_BYTE;
    uint8 bytes[sizeof(uint64) + 1] = {};
    uint64 word;

    if (skipped == 0 && count == 32)
        memcpy(bytes, map + at / BLOCKS_PER_MAP_BYTE, sizeof(word));
    else
        memcpy(bytes, map + at / BLOCKS_PER_MAP_BYTE,
               (skipped + count + BLOCKS_PER_MAP_BYTE - 1) / BLOCKS_PER_MAP_BYTE);
    memcpy(&word, bytes, sizeof(word));
    if (skipped > 0)
        word = word >> 2 * skipped | (uint64)bytes[sizeof(word)] << (64 - 2 * skipped);

    /* Closes up the even bits. */
    word &= UINT64CONST(0x5555555555555555);
    word = (word | word >> 1) & UINT64CONST(0x3333333333333333);
    word = (word | word >> 2) & UINT64CONST(0x0f0f0f0f0f0f0f0f);
    word = (word | word >> 4) & UINT64CONST(0x00ff00ff00ff00ff);
    word = (word | word >> 8) & UINT64CONST(0x0000ffff0000ffff);
    return (word | word >> 16) & ((UINT64CONST(1) << count) - 1);
}

/* Under the lock, because a bit is set before the page's LSN moves. */
XLogRecPtr visibility_read_map(Visibility *visibility, BlockNumber first, BlockNumber end,
                               uint32 piece_blocks, struct ps_block_mask *masks)
{
    const uint8 *map = NULL;
    XLogRecPtr lsn = InvalidXLogRecPtr;

    StaticAssertStmt(BLOCKS_PER_MAP_PAGE == PS_REGION_BLOCKS && VISIBILITYMAP_ALL_VISIBLE == 1,
                     "the visibility map's format has changed");
    visibilitymap_get_status(visibility->relation, first, &visibility->map_buffer);
    if (BufferIsValid(visibility->map_buffer)) {
        LockBuffer(visibility->map_buffer, BUFFER_LOCK_SHARE);
        map = (const uint8 *)PageGetContents(BufferGetPage(visibility->map_buffer));
        lsn = PageGetLSN(BufferGetPage(visibility->map_buffer));
    }
    for (BlockNumber block = first, count; block < end; block += count, masks++) {
        count = ps_blocks_left_in_piece(block, piece_blocks, end);
        *masks = (struct ps_block_mask){{0}};
        for (uint32 i = 0; map && i < count; i += 32)
            masks->words[i / 64] |=
                extract_bits(map, block % BLOCKS_PER_MAP_PAGE + i, Min(count - i, 32)) << i % 64;
    }
    if (map)
        LockBuffer(visibility->map_buffer, BUFFER_LOCK_UNLOCK);
    return lsn;
}

/* A piece of any size lies within one of the largest. */
static XLogRecPtr read_map(Visibility *visibility, BlockNumber first, uint32 count,
                           struct ps_block_mask *mask)
{
    return visibility_read_map(visibility, first, first + count, PS_CHUNK_PAGES, mask);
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
    uint32 map_pages = (visibility->block_count - 1) / BLOCKS_PER_MAP_PAGE + 1;

    visibility->swept_first_page = map_page;
    visibility->swept_pages = Min(reach, map_pages - map_page);
    visibility->lookups = 0;
    if (!visibility->swept_lsns) {
        MemoryContext context = GetMemoryChunkContext(visibility);
        Size pages = Min(reach, map_pages);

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

    return block / BLOCKS_PER_MAP_PAGE - visibility->swept_first_page >= visibility->swept_pages &&
           visibility->lookups > break_even && visibility->block_count - block > break_even;
}

static bool swept_is_dirty(const Visibility *visibility, BlockNumber block)
{
    uint32 at = block - visibility->swept_first_page * BLOCKS_PER_MAP_PAGE;

    return visibility->swept_dirty[at / BITS_PER_BYTE] >> at % BITS_PER_BYTE & 1;
}

XLogRecPtr visibility_classify(Visibility *visibility, BlockNumber first, uint32 count,
                               uint8 *sources, struct ps_block_mask *all_visible)
{
    if (sweep_is_due(visibility, first))
        sweep_from(visibility, first / BLOCKS_PER_MAP_PAGE);

    XLogRecPtr lsn = read_map(visibility, first, count, all_visible);
    uint32 page = first / BLOCKS_PER_MAP_PAGE - visibility->swept_first_page;
    bool swept = page < visibility->swept_pages && visibility->swept_lsns[page] == lsn;

    for (uint32 i = 0; i < count; i++)
        if (sources[i] == PS_SOURCE_COPIED && ps_mask_has(all_visible, i) &&
            !(swept ? swept_is_dirty(visibility, first + i)
                    : lookup_is_dirty(visibility, first + i)))
            sources[i] = PS_SOURCE_FILE;
    return lsn;
}

bool visibility_confirm(Visibility *visibility, BlockNumber first, uint32 count, uint8 *sources,
                        XLogRecPtr lsn)
{
    struct ps_block_mask all_visible = {{0}};

    if (read_map(visibility, first, count, &all_visible) != lsn)
        return false;
    for (uint32 i = 0; i < count; i++)
        if (sources[i] == PS_SOURCE_FILE && !ps_mask_has(&all_visible, i))
            sources[i] = PS_SOURCE_UNREAD;
    return true;
}
