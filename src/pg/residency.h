/* What the cache holds, for the planner. The same file has the SQL functions that manage it. */
#ifndef PENSTOCK_PG_RESIDENCY_H
#define PENSTOCK_PG_RESIDENCY_H

#include "postgres.h"

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "storage/block.h"

/* The fewest blocks resident on this session's device of any column, from pull_varattnos(). */
BlockNumber residency_of_columns(Oid table, const Bitmapset *columns);

/* The table, and its partitions or children, locked. */
List *tables_under(Oid table);

#endif
