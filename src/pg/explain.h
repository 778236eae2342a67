/* What EXPLAIN shows of an offloaded scan. */
#ifndef PENSTOCK_PG_EXPLAIN_H
#define PENSTOCK_PG_EXPLAIN_H

#include "pg/compat.h"
#include "pg/counters.h"

/* `counters` are summed over all loops and workers. */
void explain_scan(CustomScanState *node, const Counters *counters, List *ancestors,
                  ExplainState *output);

#endif
