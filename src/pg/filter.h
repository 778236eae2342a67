/* A scan's clauses at run time: as a program for the engine, and for PostgreSQL's own evaluator. */
#ifndef PENSTOCK_PG_FILTER_H
#define PENSTOCK_PG_FILTER_H

#include "pg/constants.h"
#include "protocol/program.h"

typedef struct Filter {
    Constants *constants;
    List *device_clauses; /* with their run-time constants extracted */

    /* All the clauses, in the order that a stock scan evaluates them. */
    List *states;
    List *on_device;
} Filter;

typedef enum FilterOutcome {
    FILTER_PASSED,
    FILTER_FAILED_DEVICE_CLAUSE,
    FILTER_FAILED_LOCAL_CLAUSE,
} FilterOutcome;

void filter_init(Filter *filter, CustomScanState *node);

/* With the constants known so far. NULL if their values make the program too large. */
struct ps_program *filter_compile(const Filter *filter, TupleDesc descriptor, const uint8 *outputs);

/* Evaluates every clause on the scan tuple, raising just the errors that a stock scan would. */
FilterOutcome filter_recheck(const Filter *filter, ExprContext *econtext);

#endif
