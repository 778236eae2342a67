#include "pg/constants.h"

#include "executor/execExpr.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

typedef struct Constant {
    Constants *owner;
    Expr *expression;
    ExprState *state;
    Const *value;
} Constant;

struct Constants {
    PlanState *parent;
    MemoryContext values;
    List *items; /* Param number n is item n - 1 */
    bool changed;
};

Constants *constants_create(PlanState *parent)
{
    Constants *constants = palloc0(sizeof(Constants));

    constants->parent = parent;
    return constants;
}

/* `context` is non-NULL inside a construct that supplies its own CaseTestExpr. */
static bool depends_on_row(Node *node, void *context)
{
    if (!node)
        return false;

    switch (nodeTag(node)) {
    case T_Var:
    case T_PlaceHolderVar:
    case T_SubPlan:
    case T_AlternativeSubPlan:
    case T_CurrentOfExpr:
        return true;
    case T_CaseTestExpr:
        return !context;
    case T_ArrayCoerceExpr:
        return depends_on_row((Node *)((ArrayCoerceExpr *)node)->arg, context) ||
               depends_on_row((Node *)((ArrayCoerceExpr *)node)->elemexpr, node);
    case T_CaseExpr:
        if (depends_on_row((Node *)((CaseExpr *)node)->arg, context))
            return true;
        return expression_tree_walker(node, depends_on_row,
                                      ((CaseExpr *)node)->arg ? node : context);
    default:
        return expression_tree_walker(node, depends_on_row, context);
    }
}

/* Trees also hold lists and other nodes that have no value of their own. */
static bool can_stand_alone(const Node *node)
{
    switch (nodeTag(node)) {
    case T_ArrayCoerceExpr:
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CoalesceExpr:
    case T_CoerceToDomain:
    case T_CoerceViaIO:
    case T_DistinctExpr:
    case T_FieldSelect:
    case T_FuncExpr:
    case T_MinMaxExpr:
    case T_NullIfExpr:
    case T_NullTest:
    case T_OpExpr:
    case T_Param:
    case T_RelabelType:
    case T_ScalarArrayOpExpr:
    case T_SQLValueFunction:
    case T_SubscriptingRef:
        return true;
    default:
        return false;
    }
}

static Node *extract(Node *node, void *context)
{
    Constants *constants = context;

    if (!node)
        return NULL;
    if (!can_stand_alone(node) || depends_on_row(node, NULL) || contain_volatile_functions(node))
        return expression_tree_mutator(node, extract, context);

    Constant *constant = palloc0(sizeof(Constant));
    Param *param = makeNode(Param);

    constant->owner = constants;
    constant->expression = (Expr *)node;
    if (constants->parent)
        constant->state = ExecInitExpr(constant->expression, constants->parent);
    constants->items = lappend(constants->items, constant);

    param->paramkind = PARAM_EXTERN;
    param->paramid = list_length(constants->items);
    param->paramtype = exprType(node);
    param->paramtypmod = exprTypmod(node);
    param->paramcollid = exprCollation(node);
    param->location = -1;
    return (Node *)param;
}

Expr *constants_extract(Constants *constants, Expr *clause)
{
    return (Expr *)extract((Node *)clause, constants);
}

static void compute(Constant *constant)
{
    Constants *constants = constant->owner;
    Node *expression = (Node *)constant->expression;
    bool is_null;
    Datum datum =
        ExecEvalExprSwitchContext(constant->state, constants->parent->ps_ExprContext, &is_null);
    MemoryContext caller = MemoryContextSwitchTo(constants->values);
    int16 length;
    bool by_value;

    get_typlenbyval(exprType(expression), &length, &by_value);
    /* makeConst() flattens a TOASTed value. */
    constant->value =
        makeConst(exprType(expression), exprTypmod(expression), exprCollation(expression), length,
                  is_null ? 0 : datumCopy(datum, by_value, length), is_null, by_value);
    constants->changed = true;
    MemoryContextSwitchTo(caller);
}

static void evaluate_param(ExprState *state, ExprEvalStep *step, ExprContext *econtext)
{
    Constant *constant = step->d.cparam.paramarg;

    if (!constant->value)
        compute(constant);
    *step->resvalue = constant->value->constvalue;
    *step->resnull = constant->value->constisnull;
}

static void compile_param(ParamListInfo params, Param *param, ExprState *state, Datum *value,
                          bool *is_null)
{
    Constants *constants = params->paramCompileArg;
    ExprEvalStep step = {.opcode = EEOP_PARAM_CALLBACK};

    step.resvalue = value;
    step.resnull = is_null;
    step.d.cparam.paramfunc = evaluate_param;
    step.d.cparam.paramarg = list_nth(constants->items, param->paramid - 1);
    ExprEvalPushStep(state, &step);
}

ExprState *constants_init_expression(Constants *constants, Expr *clause)
{
    ParamListInfo params = makeParamList(0);

    params->paramCompile = compile_param;
    params->paramCompileArg = constants;
    return ExecInitExprWithParams(clause, params);
}

static bool may_fail(Node *node, void *context)
{
    const EState *estate = context;

    if (IsA(node, Param)) /* one that is an InitPlan's result may not have run yet */
        return ((Param *)node)->paramkind == PARAM_EXEC &&
               estate->es_param_exec_vals[((Param *)node)->paramid].execPlan;
    if (IsA(node, RelabelType) || (IsA(node, ArrayExpr) && !((ArrayExpr *)node)->multidims))
        return expression_tree_walker(node, may_fail, context);
    return !IsA(node, Const) && !IsA(node, SQLValueFunction);
}

void constants_restart(Constants *constants)
{
    EState *estate = constants->parent->state;
    ListCell *cell;

    if (constants->values)
        MemoryContextReset(constants->values);
    else if (constants->items)
        constants->values =
            AllocSetContextCreate(estate->es_query_cxt, "penstock constants", ALLOCSET_SMALL_SIZES);

    foreach(cell, constants->items) {
        Constant *constant = lfirst(cell);

        constant->value = NULL;
        if (!may_fail((Node *)constant->expression, estate))
            compute(constant);
    }
    constants->changed = false;
}

const Const *constants_value(const Constants *constants, const Param *param)
{
    return ((Constant *)list_nth(constants->items, param->paramid - 1))->value;
}

bool constants_changed(Constants *constants)
{
    bool changed = constants->changed;

    constants->changed = false;
    return changed;
}
