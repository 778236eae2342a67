/*
 * Running a pipeline in the engine, in rounds.
 *
 * A round takes a range of one leaf's blocks into the sink's table. It counts only if every page
 * is confirmed and nothing overflows. Otherwise its work is dropped, and it runs again with a
 * larger table or fewer blocks; a single piece that still fails is left to PostgreSQL.
 */
#ifndef PENSTOCK_PG_PASS_H
#define PENSTOCK_PG_PASS_H

#include "pg/pipeline.h"
#include "pg/stream.h"

/* What the pipelines of one plan node share. */
typedef struct Workspace {
    Link *link;
    int64 budget;
    uint8 join_tables; /* numbered from 1; the sink is 0 */
} Workspace;

/* What the planner expects of the sink. */
typedef struct Forecast {
    double records;
    int width;
    bool may_stop_early;
} Forecast;

typedef struct Pass Pass;

/* The stages' tables must be ready. Memory is the current context's. */
Pass *pass_begin(Pipeline *pipeline, Workspace *workspace, Forecast forecast);
void pass_end(Pass *pass);

/* A round's records, valid until the next call. */
typedef struct Harvest {
    const Sink *sink;
    uint8 *records;
    char *strings;
    uint32 count;
    uint32 record_bytes;
    bool is_everything; /* no other round has any records, and no row is left over */
} Harvest;

static inline uint8 *harvest_record(const Harvest *harvest, uint32 index)
{
    return harvest->records + (Size)index * harvest->record_bytes;
}

static inline void harvest_move_record(Harvest *harvest, uint32 to, uint32 from)
{
    memmove(harvest_record(harvest, to), harvest_record(harvest, from), harvest->record_bytes);
}

/* False once every leaf is done. What is left is then in their leftovers. */
bool pass_next(Pass *pass, Harvest *harvest);

/* A whole pass that appends to a table in the engine. False if that cannot hold it. */
bool pass_fill_table(Pipeline *pipeline, Workspace *workspace, Table *table);

#endif
