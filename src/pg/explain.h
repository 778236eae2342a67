/* What EXPLAIN shows of an offloaded scan. */
#ifndef PENSTOCK_PG_EXPLAIN_H
#define PENSTOCK_PG_EXPLAIN_H

#include "pg/compat.h"
#include "pg/counters.h"
#include "pg/pipeline.h"

/* `counters` are summed over all loops and workers. */
void explain_scan(CustomScanState *node, const Counters *counters, List *ancestors,
                  ExplainState *output);

/* A partitioned table's filter is shown as its first partition has it. */
void explain_pipeline(const Pipeline *pipeline, int top_n, List *ancestors, ExplainState *output);

#endif
