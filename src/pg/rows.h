/* Fills a scan's virtual slot with the columns that it needs, from either kind of row. */
#ifndef PENSTOCK_PG_ROWS_H
#define PENSTOCK_PG_ROWS_H

#include "postgres.h"

#include "executor/tuptable.h"
#include "nodes/plannodes.h"

#include "protocol/result.h"

typedef struct RowColumn {
    int16 index; /* in the slot */
    int16 length;
    uint8 align_mask;
    bool by_value;
} RowColumn;

typedef struct RowFormat {
    uint8 *outputs; /* an enum ps_output for each attribute */

    /* The columns of a row that passed the device's filter, and of one to recheck. */
    RowColumn *columns[2];
    int column_count[2];

    TupleTableSlot *heap_slot;
} RowFormat;

void rows_init(RowFormat *format, const CustomScan *plan, TupleTableSlot *slot, List **tuple_table);

/* Stores a row of the engine's result, and returns the next one's address. */
const uint8 *rows_store_result(const RowFormat *format, const uint8 *row, TupleTableSlot *slot);

/* Stores a heap tuple, as a row to recheck. */
void rows_store_tuple(const RowFormat *format, HeapTuple tuple, TupleTableSlot *slot);

#endif
