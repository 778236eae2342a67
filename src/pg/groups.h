/*
 * When the planner may have groups dropped before PostgreSQL finalises them. That takes each group
 * to be one record, where otherwise the engine is free to split it.
 */
#ifndef PENSTOCK_PG_GROUPS_H
#define PENSTOCK_PG_GROUPS_H

#include "postgres.h"

#include "nodes/pathnodes.h"

/* Whether all rows of a group have the same bits in each of a partial target's other columns. */
bool groups_are_whole(const PlannerInfo *root, const PathTarget *target);

#endif
