/*
 * The backend's handle on a table in the engine. Functions that return bool return false if the
 * engine is lost, or if the table would exceed the node's budget, the server's, or the device's
 * memory.
 */
#ifndef PENSTOCK_PG_TABLE_H
#define PENSTOCK_PG_TABLE_H

#include "pg/leftovers.h"
#include "pg/link.h"
#include "pg/values.h"

typedef struct Table {
    Link *link;
    int64 *budget; /* bytes that the node's tables may still take */
    uint8 number;
    struct ps_table_shape shape;
    bool exists; /* in the engine, since a table_reset() */

    /* What it holds for certain. A program may have added more since. */
    uint32 records;
    uint32 string_bytes;

    uint32 unsent[PS_AREA_COUNT]; /* bytes that table_append() has put in the arena */
} Table;

/* Gives it a layout, and as much of the wished-for room as the budget allows. It becomes empty. */
void table_plan(Table *table, struct ps_table_shape layout, double records, double string_bytes);

/* More room for what PS_OUT_OF_* `failures` name, up to `most_bytes` in all. */
bool table_plan_growth(Table *table, uint32 failures, uint64 most_bytes);

/* Has the engine adopt the planned shape, and drop all but `records` and `string_bytes`. It may
 * queue for memory. */
bool table_reset(Table *table);

bool table_read_counters(Table *table, struct ps_table_counters *counters);
bool table_read_leftovers(Table *table, uint32 count, Leftovers *leftovers);

/*
 * Copies out what the table holds, after table_read_counters(), so that losing the engine cannot
 * cut a result short. The copy lasts until the link's next request or the current memory
 * context's end.
 */
bool table_fetch(Table *table, uint8 **records, char **strings);

/* `strings` gives the bytes for each cell that is a string. */
bool table_append(Table *table, struct ps_cell *cells, const Bytes *strings);

/* Completes a join's table. */
bool table_index(Table *table);

#endif
