#include "pg/filter.h"

#include "executor/executor.h"

#include "pg/ranges.h"

void filter_init(Filter *filter, CustomScanState *node)
{
    const CustomScan *plan = (CustomScan *)node->ss.ps.plan;
    int local_count = 0;
    ListCell *cell;

    filter->constants = constants_create(&node->ss.ps);
    filter->on_device = plan->custom_private;
    foreach(cell, filter->on_device) {
        ExprState *state;

        if (lfirst_int(cell)) {
            Expr *clause = list_nth(plan->custom_exprs, list_length(filter->device_clauses));

            clause = constants_extract(filter->constants, clause);
            filter->device_clauses = lappend(filter->device_clauses, clause);
            state = constants_init_expression(filter->constants, clause);
        } else {
            state = ExecInitExpr(list_nth(plan->scan.plan.qual, local_count++), &node->ss.ps);
        }
        filter->states = lappend(filter->states, state);
    }
}

struct ps_program *filter_compile(const Filter *filter, TupleDesc descriptor, const uint8 *outputs)
{
    Builder builder;

    builder_init(&builder);
    if (!ranges_compile_clauses(&builder, filter->device_clauses, filter->constants))
        return NULL;
    return builder_finish(&builder, descriptor, outputs);
}

FilterOutcome filter_recheck(const Filter *filter, ExprContext *econtext)
{
    ListCell *state;
    ListCell *on_device;

    forboth(state, filter->states, on_device, filter->on_device) {
        bool is_null;
        Datum passed = ExecEvalExprSwitchContext(lfirst(state), econtext, &is_null);

        if (is_null || !DatumGetBool(passed))
            return lfirst_int(on_device) ? FILTER_FAILED_DEVICE_CLAUSE : FILTER_FAILED_LOCAL_CLAUSE;
    }
    return FILTER_PASSED;
}
