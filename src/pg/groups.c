#include "pg/groups.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "pg/sink.h"

/* Whether values of a grouping column are equal only if the engine's cells are. */
static bool groups_exactly(const SortGroupClause *clause, const Expr *column)
{
    const DeviceFunction *equal = device_function(get_opcode(clause->eqop));
    bool is_typed_column = IsA(column, Var) && ((const Var *)column)->vartypmod >= 0;

    if (equal && equal->opcode == PS_OP_EQ_BYTES)
        return (!equal->prepare[0] || is_typed_column) &&
               (equal->collation == COLLATION_ANY ||
                get_collation_isdeterministic(exprCollation((const Node *)column)));
    return equal && !equal->prepare[0] &&
           (equal->opcode == PS_OP_CMP_INT ||
            (equal->opcode == PS_OP_CMP_NUMERIC && IsA(column, Var) &&
             operand_fixed_scale(column) >= 0));
}

/* Among the query's own keys: the planner's lack those that it finds redundant. */
static bool is_exact_key(const PlannerInfo *root, const Expr *column)
{
    ListCell *cell;

    foreach(cell, root->parse->groupClause)
        if (equal(column, get_sortgroupclause_expr(lfirst(cell), root->processed_tlist)) &&
            groups_exactly(lfirst(cell), column))
            return true;
    return false;
}

/* The keys include its table's primary key, so a group has it from one row. */
static bool comes_from_one_row(const PlannerInfo *root, const Var *column)
{
    const RangeTblEntry *entry = root->simple_rte_array[column->varno];
    List *keys = get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist);
    List *constraints = NIL;

    return entry->rtekind == RTE_RELATION &&
           (!entry->inh || entry->relkind == RELKIND_PARTITIONED_TABLE) &&
           check_functional_grouping(entry->relid, (Index)column->varno, 0, keys, &constraints);
}

bool groups_are_whole(const PlannerInfo *root, const PathTarget *target)
{
    ListCell *cell;

    foreach(cell, target->exprs) {
        const Expr *column = lfirst(cell);

        if (!IsA(column, Aggref) && !is_exact_key(root, column) &&
            !(IsA(column, Var) && comes_from_one_row(root, (const Var *)column)))
            return false;
    }
    return true;
}
