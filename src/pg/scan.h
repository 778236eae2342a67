/* The PenstockScan executor node. */
#ifndef PENSTOCK_PG_SCAN_H
#define PENSTOCK_PG_SCAN_H

#include "postgres.h"

#include "nodes/extensible.h"

#include "pg/leftovers.h"
#include "pg/pieces.h"

#define PENSTOCK_SCAN_NAME "PenstockScan"

extern const CustomScanMethods penstock_scan_methods;

/* For a pipeline, which reads the node's table in its place and counts in its counters. */
void scan_lend_source(CustomScanState *node, Source *source, Link *link);

/* From its next rescan the node reads only these rows, without the engine; with NULL, all again. */
void scan_restrict(CustomScanState *node, Leftovers *leftovers);

/* Over all loops and workers. */
Counters scan_counters(const CustomScanState *node);

#endif
