/*
 * Run-time constants: the parts of a clause that are the same for every row of a scan, such as
 * parameters and calls of stable functions.
 *
 * Computing one may raise an error that a stock scan, with its short-circuits, would never meet.
 * So unless it is plain arithmetic, such a constant starts out unknown, and the device finds
 * undecided any row that needs it. Rechecking that row computes the constant exactly when
 * PostgreSQL would have, and the rest of the table goes to the engine with its value.
 */
#ifndef PENSTOCK_PG_CONSTANTS_H
#define PENSTOCK_PG_CONSTANTS_H

#include "postgres.h"

#include "nodes/execnodes.h"

typedef struct Constants Constants;

/* `parent` is NULL while planning, when no value is ever known. */
Constants *constants_create(PlanState *parent);

/* A copy of the clause with a Param in place of each run-time constant. */
Expr *constants_extract(Constants *constants, Expr *clause);

/* Prepares such a copy for PostgreSQL's evaluator. */
ExprState *constants_init_expression(Constants *constants, Expr *clause);

/* Forgets all values, and computes those that can be tried without harm. */
void constants_restart(Constants *constants);

/* The value of one of those Params, or NULL while it is unknown. */
const Const *constants_value(const Constants *constants, const Param *param);

/* A copy of an expression with its run-time constants as Consts; NULL if one might fail. */
Node *constants_fold(Node *expression, ExprContext *econtext);

bool constants_are_known(const Constants *constants);

/* Whether a value has become known since the last call. */
bool constants_changed(Constants *constants);

#endif
