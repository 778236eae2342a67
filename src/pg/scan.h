/* The PenstockScan executor node. */
#ifndef PENSTOCK_PG_SCAN_H
#define PENSTOCK_PG_SCAN_H

#include "postgres.h"

#include "nodes/extensible.h"

#include "pg/filter.h"
#include "pg/leftovers.h"
#include "pg/pieces.h"

#define PENSTOCK_SCAN_NAME "PenstockScan"

extern const CustomScanMethods penstock_scan_methods;

/* For a pipeline, which reads the node's table in its place and counts in its counters. */
void scan_lend_source(CustomScanState *node, Source *source, Link *link);

/*
 * For a pipeline, which needs all run-time constants at its start. It may judge the table's first
 * rows, no further than a stock scan would before its first result. NULL if some are still unknown.
 */
const Filter *scan_learn_constants(CustomScanState *node, bool may_read);

/* From its next rescan the node reads only these rows, without the engine; with NULL, all again. */
void scan_restrict(CustomScanState *node, Leftovers *leftovers);

/* Over all loops and workers. */
Counters scan_counters(const CustomScanState *node);

#endif
