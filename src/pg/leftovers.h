/* The rows and blocks of a table that a pipeline has left to PostgreSQL. They spill to disk. */
#ifndef PENSTOCK_PG_LEFTOVERS_H
#define PENSTOCK_PG_LEFTOVERS_H

#include "postgres.h"

#include "storage/block.h"
#include "storage/off.h"

typedef struct Leftovers Leftovers;

/* They live in the current memory context. */
Leftovers *leftovers_create(void);
void leftovers_free(Leftovers *leftovers);
bool leftovers_exist(const Leftovers *leftovers);

void leftovers_add_blocks(Leftovers *leftovers, BlockNumber first, BlockNumber end);

/* Each is block << 16 | offset number. Sorts the array. */
void leftovers_add_rows(Leftovers *leftovers, uint64 *rows, uint32 count);

/* Reads them once. `item` is InvalidOffsetNumber for all of a block. */
bool leftovers_next(Leftovers *leftovers, BlockNumber *block, OffsetNumber *item);

#endif
