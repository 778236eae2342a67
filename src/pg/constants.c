#include "pg/constants.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/execExpr.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/fmgrtab.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/compat.h"

typedef struct Constant {
    Constants *owner;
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

static bool is_run_time_constant(Node *node)
{
    return can_stand_alone(node) && !depends_on_row(node, NULL) &&
           !contain_volatile_functions(node);
}

static Node *extract(Node *node, void *context)
{
    Constants *constants = context;

    if (!node)
        return NULL;
    if (!is_run_time_constant(node))
        return expression_tree_mutator(node, extract, context);

    Constant *constant = palloc0(sizeof(Constant));
    Param *param = makeNode(Param);

    constant->owner = constants;
    if (constants->parent)
        constant->state = ExecInitExpr((Expr *)node, constants->parent);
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

static Const *evaluate(ExprState *state, ExprContext *econtext, MemoryContext context)
{
    Node *expression = (Node *)state->expr;
    bool is_null;
    Datum datum = ExecEvalExprSwitchContext(state, econtext, &is_null);
    MemoryContext caller = MemoryContextSwitchTo(context);
    int16 length;
    bool by_value;

    get_typlenbyval(exprType(expression), &length, &by_value);

    /* makeConst() flattens a TOASTed value. */
    Const *value =
        makeConst(exprType(expression), exprTypmod(expression), exprCollation(expression), length,
                  is_null ? 0 : datumCopy(datum, by_value, length), is_null, by_value);
    MemoryContextSwitchTo(caller);
    return value;
}

static void evaluate_param(ExprState *state, ExprEvalStep *step, ExprContext *econtext)
{
    Constant *constant = step->d.cparam.paramarg;
    Constants *constants = constant->owner;

    if (!constant->value) {
        constant->value =
            evaluate(constant->state, constants->parent->ps_ExprContext, constants->values);
        constants->changed = true;
    }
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

/* Built into the server, and computing on plain values alone: it holds no lock, pin or reference.
 */
static bool is_plain_function(Oid function)
{
    Oid *types;
    int count;
    bool involves_time = false;

    if (function > fmgr_last_builtin_oid ||
        fmgr_builtin_oid_index[function] == InvalidOidBuiltinMapping)
        return false;

    Oid result = get_func_signature(function, &types, &count);
    for (int i = 0; i <= count; i++) {
        Oid type = i < count ? types[i] : result;
        char category = TypeCategory(type);

        if (!strchr("BDNST", category) || type == OIDOID || type == NAMEOID)
            return false;
        involves_time |= category == TYPCATEGORY_DATETIME;
    }
    return involves_time || func_volatile(function) == PROVOLATILE_IMMUTABLE;
}

static bool is_not_plain(Oid function, void *context)
{
    return !is_plain_function(function);
}

static bool may_do_harm(Node *node, void *context)
{
    const ExprContext *econtext = context;

    if (!node)
        return false;
    if (IsA(node, Param)) /* one that is an InitPlan's result may not have run yet */
        return ((Param *)node)->paramkind == PARAM_EXEC &&
               econtext->ecxt_param_exec_vals[((Param *)node)->paramid].execPlan;
    return IsA(node, CoerceToDomain) || IsA(node, SubscriptingRef) || IsA(node, FieldSelect) ||
           IsA(node, MinMaxExpr) || IsA(node, CoerceViaIO) ||
           (!can_stand_alone(node) && !IsA(node, Const) && !IsA(node, List) &&
            !IsA(node, CaseWhen) && !IsA(node, CaseTestExpr)) ||
           check_functions_in_node(node, is_not_plain, NULL) ||
           expression_tree_walker(node, may_do_harm, context);
}

/* Plain functions leave nothing to clean up, so their data errors need no subtransaction. */
static Const *try_to_evaluate(ExprState *state, ExprContext *econtext, MemoryContext context)
{
    MemoryContext caller = CurrentMemoryContext;
    Const *volatile value = NULL;

    if (may_do_harm((Node *)state->expr, econtext))
        return NULL;
    PG_TRY();
    {
        value = evaluate(state, econtext, context);
    }
    PG_CATCH();
    {
        if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
            geterrcode() != ERRCODE_FEATURE_NOT_SUPPORTED)
            PG_RE_THROW();
        MemoryContextSwitchTo(caller);
        FlushErrorState();
    }
    PG_END_TRY();
    return value;
}

typedef struct Folding {
    ExprContext *econtext;
    bool failed;
} Folding;

static Node *fold(Node *node, void *context)
{
    Folding *folding = context;

    if (!node || !is_run_time_constant(node))
        return expression_tree_mutator(node, fold, context);

    Const *value =
        try_to_evaluate(ExecInitExpr((Expr *)node, NULL), folding->econtext, CurrentMemoryContext);
    folding->failed |= !value;
    return value ? (Node *)value : node;
}

Node *constants_fold(Node *expression, ExprContext *econtext)
{
    Folding folding = {econtext, false};
    Node *folded = fold(expression, &folding);

    return folding.failed ? NULL : folded;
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

        constant->value =
            try_to_evaluate(constant->state, constants->parent->ps_ExprContext, constants->values);
    }
    constants->changed = false;
}

const Const *constants_value(const Constants *constants, const Param *param)
{
    return ((Constant *)list_nth(constants->items, param->paramid - 1))->value;
}

bool constants_are_known(const Constants *constants)
{
    ListCell *cell;

    foreach(cell, constants->items)
        if (!((Constant *)lfirst(cell))->value)
            return false;
    return true;
}

bool constants_changed(Constants *constants)
{
    bool changed = constants->changed;

    constants->changed = false;
    return changed;
}
