#include "pg/heap.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "pg/compat.h"

void heap_start(Heap *heap, BlockNumber block_count)
{
    heap->block_count = block_count;
    if (!heap->strategy && !RelationUsesLocalBuffers(heap->relation) &&
        block_count > (BlockNumber)NBuffers / 4)
        heap->strategy = GetAccessStrategy(BAS_BULKREAD);
    PredicateLockRelation(heap->relation, heap->snapshot);
}

bool heap_page_tuple(const Heap *heap, Page page, BlockNumber block, OffsetNumber item,
                     HeapTuple tuple)
{
    ItemId pointer = PageGetItemId(page, item);

    if (!ItemIdIsNormal(pointer))
        return false;
    /* A stock scan checks nothing, and ignores the length. Here it would read beyond the page. */
    if (unlikely(ItemIdGetOffset(pointer) + SizeofHeapTupleHeader > BLCKSZ))
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                errmsg("corrupted line pointer: offset = %u, size = %u", ItemIdGetOffset(pointer),
                       ItemIdGetLength(pointer)),
                errdetail("It is item %u in block %u of relation \"%s\".", item, block,
                          RelationGetRelationName(heap->relation)));
    tuple->t_data = (HeapTupleHeader)PageGetItem(page, pointer);
    tuple->t_len = Min(ItemIdGetLength(pointer), BLCKSZ - ItemIdGetOffset(pointer));
    tuple->t_tableOid = RelationGetRelid(heap->relation);
    ItemPointerSet(&tuple->t_self, block, item);
    return true;
}

static void hide_invisible(const Heap *heap, Buffer buffer, BlockNumber block, Page copy)
{
    Page page = BufferGetPage(buffer);
    OffsetNumber last = PageGetMaxOffsetNumber(page);
    bool all_visible = PageIsAllVisible(page) && !heap->snapshot->takenDuringRecovery;
    bool serializable = CheckForSerializableConflictOutNeeded(heap->relation, heap->snapshot);
    HeapTupleData tuple;

    if (all_visible && !serializable)
        return;
    for (OffsetNumber item = FirstOffsetNumber; item <= last; item++) {
        if (!heap_page_tuple(heap, page, block, item, &tuple))
            continue;

        bool visible = all_visible || HeapTupleSatisfiesVisibility(&tuple, heap->snapshot, buffer);
        if (serializable)
            HeapCheckForSerializableConflictOut(visible, heap->relation, &tuple, buffer,
                                                heap->snapshot);
        if (!visible)
            ItemIdSetUnused(PageGetItemId(copy, item));
    }
}

void heap_copy_visible(const Heap *heap, BlockNumber block, Page copy)
{
    CHECK_FOR_INTERRUPTS();

    Buffer buffer =
        ReadBufferExtended(heap->relation, MAIN_FORKNUM, block, RBM_NORMAL, heap->strategy);

    heap_page_prune_opt(heap->relation, buffer);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    compat_check_snapshot_age(heap->snapshot, heap->relation, BufferGetPage(buffer));
    memcpy(copy, BufferGetPage(buffer), BLCKSZ);
    hide_invisible(heap, buffer, block, copy);
    UnlockReleaseBuffer(buffer);
}
