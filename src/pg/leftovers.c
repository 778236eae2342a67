#include "pg/leftovers.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

/* Each tuple is a place, in the form of a row, and a number of blocks from there. */
struct Leftovers {
    Tuplestorestate *store; /* NULL while there are none */
    TupleTableSlot *slot;
    uint64 place;
    uint64 blocks_left;
};

Leftovers *leftovers_create(void)
{
    return palloc0(sizeof(Leftovers));
}

void leftovers_free(Leftovers *leftovers)
{
    if (leftovers->store)
        tuplestore_end(leftovers->store);
    pfree(leftovers);
}

bool leftovers_exist(const Leftovers *leftovers)
{
    return leftovers->store != NULL;
}

static void add(Leftovers *leftovers, uint64 place, uint64 blocks)
{
    Datum values[] = {UInt64GetDatum(place), UInt64GetDatum(blocks)};
    bool nulls[] = {false, false};

    if (!leftovers->store) {
        MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(leftovers));
        TupleDesc descriptor = CreateTemplateTupleDesc(2);

        TupleDescInitEntry(descriptor, 1, "place", INT8OID, -1, 0);
        TupleDescInitEntry(descriptor, 2, "blocks", INT8OID, -1, 0);
        leftovers->slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
        leftovers->store = tuplestore_begin_heap(false, false, work_mem);
        MemoryContextSwitchTo(caller);
    }
    tuplestore_putvalues(leftovers->store, leftovers->slot->tts_tupleDescriptor, values, nulls);
}

void leftovers_add_blocks(Leftovers *leftovers, BlockNumber first, BlockNumber end)
{
    if (first < end)
        add(leftovers, (uint64)first << 16, end - first);
}

static int compare_places(const void *a, const void *b)
{
    return (*(const uint64 *)a > *(const uint64 *)b) - (*(const uint64 *)a < *(const uint64 *)b);
}

void leftovers_add_rows(Leftovers *leftovers, uint64 *rows, uint32 count)
{
    qsort(rows, count, sizeof(*rows), compare_places);
    for (uint32 i = 0; i < count; i++)
        add(leftovers, rows[i], 1);
}

bool leftovers_next(Leftovers *leftovers, BlockNumber *block, OffsetNumber *item)
{
    if (leftovers->blocks_left == 0) {
        if (!leftovers->store ||
            !tuplestore_gettupleslot(leftovers->store, true, false, leftovers->slot))
            return false;
        slot_getallattrs(leftovers->slot);
        leftovers->place = DatumGetUInt64(leftovers->slot->tts_values[0]);
        leftovers->blocks_left = DatumGetUInt64(leftovers->slot->tts_values[1]);
    }
    *block = (BlockNumber)(leftovers->place >> 16);
    *item = (OffsetNumber)leftovers->place;
    leftovers->place += 1 << 16;
    leftovers->blocks_left--;
    return true;
}
