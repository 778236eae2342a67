/* Assembles a program, and turns PostgreSQL's values and tuple descriptors into its formats. */
#ifndef PENSTOCK_PG_BUILDER_H
#define PENSTOCK_PG_BUILDER_H

#include "postgres.h"

#include "access/tupdesc.h"
#include "lib/stringinfo.h"
#include "nodes/primnodes.h"

#include "pg/values.h"
#include "protocol/program.h"

typedef struct Builder {
    struct ps_program header; /* callers fill in its joins and its sink */
    StringInfoData instructions;
    StringInfoData constants;
    StringInfoData data;
} Builder;

void builder_init(Builder *builder);
void builder_add_instruction(Builder *builder, struct ps_instruction instruction);

/* Returns the constant's number. With no `value` it is undecided. */
int builder_add_constant(Builder *builder, const Const *value, enum ps_class value_class);

/* Two constants for a RANGE instruction; returns the first's number. `scale` is -1 for integers. */
int builder_add_bounds(Builder *builder, int64 low, int64 high, int scale);

/* Adds non-NULL Consts in the order that set operators search, and returns the first's number. */
int builder_add_set(Builder *builder, List *values, enum ps_class value_class, bool unpadded);

/* Whether the program is still within the limits of the format. */
bool builder_fits(const Builder *builder);

/*
 * `outputs` has an enum ps_output for each attribute, or is NULL if there is a sink. Returns NULL
 * if the program is too large.
 */
struct ps_program *builder_finish(Builder *builder, TupleDesc descriptor, const uint8 *outputs);

uint8 attribute_align_mask(Form_pg_attribute attribute);

#endif
