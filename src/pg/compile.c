/* The expression compiler's entry points, and every kind of node that is not a call. */
#include "pg/compiler.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/lookups.h"

void compiler_emit(Compiler *compiler, int dst, struct ps_instruction instruction)
{
    if (dst >= PS_REGISTERS)
        refuse(compiler, "the expression is nested too deeply");
    instruction.dst = (uint8)dst;
    builder_add_instruction(compiler->builder, instruction);
}

void emit_on_stack(Compiler *compiler, uint8 opcode, int dst, int imm)
{
    struct ps_instruction instruction = {.opcode = opcode, .imm = imm};

    for (int i = 0; i < PS_MAX_ARGS; i++)
        instruction.args[i] = (uint8)(ps_signatures[opcode].args[i] != PS_NONE ? dst + i : dst);
    compiler_emit(compiler, dst, instruction);
}

void emit_constant(Compiler *compiler, const Const *value, int dst, enum ps_class value_class)
{
    EMIT(compiler, PS_OP_CONSTANT, dst,
         .imm = builder_add_constant(compiler->builder, lookup_plain(value), value_class));
}

void emit_integer(Compiler *compiler, int64 number, int dst)
{
    emit_constant(compiler,
                  makeConst(INT8OID, -1, InvalidOid, 8, Int64GetDatum(number), false, true), dst,
                  PS_INT);
}

Expr *without_relabelling(Expr *expression)
{
    while (IsA(expression, RelabelType))
        expression = ((RelabelType *)expression)->arg;
    return expression;
}

bool is_constant(const Expr *expression)
{
    return IsA(expression, Const) || IsA(expression, Param);
}

const Const *constant_value(const Compiler *compiler, const Expr *constant)
{
    if (IsA(constant, Const))
        return (const Const *)constant;
    if (((const Param *)constant)->paramid == 0)
        return NULL;
    return constants_value(compiler->constants, (const Param *)constant);
}

int compile_fixed_scale(const Var *column)
{
    int32 typmod = column->vartypmod;

    if (getBaseTypeAndTypmod(column->vartype, &typmod) != NUMERICOID || typmod < (int32)VARHDRSZ)
        return -1;

    int precision = (typmod - (int32)VARHDRSZ) >> 16;
    int scale = (typmod - (int32)VARHDRSZ) & 0x7ff;
    return precision <= PS_MAX_SCALE && scale <= precision ? scale : -1;
}

/* Numerics that are computed, not stored, exist only as decimals. */
enum ps_class expression_class(Compiler *compiler, Expr *expression)
{
    Oid type = exprType((Node *)expression);
    enum ps_class value_class = device_class(type);

    if (value_class == PS_NONE)
        refuse(compiler, "type %s is not offloaded", format_type_be(type));
    expression = without_relabelling(expression);
    if (value_class == PS_NUMERIC && !IsA(expression, Var) && !is_constant(expression))
        return PS_DECIMAL;
    return value_class;
}

static void load_column(Compiler *compiler, const Var *column, int dst, enum ps_class value_class)
{
    if (column->varattno <= 0)
        refuse(compiler, "system columns and whole rows are not offloaded");
    if (IS_JOINED(column))
        EMIT(compiler, PS_OP_JOINED, dst, .slot = (uint8)JOIN_OF(column),
             .imm = column->varattno - 1, .count = value_class);
    else
        EMIT(compiler, PS_OP_COLUMN, dst, .imm = column->varattno - 1, .count = value_class);
}

static void compile_function(Compiler *compiler, Oid function, Oid collation, List *arguments,
                             int dst)
{
    Call call = find_call(compiler, function, collation, arguments);

    compile_call(compiler, &call, dst);
}

static void compile_operator(Compiler *compiler, const OpExpr *call, int dst)
{
    compile_function(compiler, get_opcode(call->opno), call->inputcollid, call->args, dst);
}

static void compile_chain(Compiler *compiler, uint8 opcode, List *arguments, int dst,
                          enum ps_class value_class)
{
    compile_as(compiler, linitial(arguments), dst, value_class);
    for (int i = 1; i < list_length(arguments); i++) {
        compile_as(compiler, list_nth(arguments, i), dst + 1, value_class);
        emit_on_stack(compiler, opcode, dst, 0);
    }
}

static void compile_boolean(Compiler *compiler, const BoolExpr *boolean, int dst)
{
    compile_chain(compiler, boolean->boolop == AND_EXPR ? PS_OP_AND : PS_OP_OR, boolean->args, dst,
                  PS_INT);
    if (boolean->boolop == NOT_EXPR)
        emit_on_stack(compiler, PS_OP_NOT, dst, 0);
}

/* A column's nullness is known whatever its type, and even if it is TOASTed. */
void compile_is_null(Compiler *compiler, Expr *argument, bool negated, int dst)
{
    bool is_part = is_json_part(argument);

    if (IsA(argument, Var))
        load_column(compiler, (Var *)argument, dst, PS_NONE);
    else if (is_part)
        compile_json_part(compiler, argument, dst);
    else
        compile_as(compiler, argument, dst, expression_class(compiler, argument));
    EMIT(compiler, PS_OP_IS_NULL, dst, .args = {(uint8)(dst + is_part)}, .imm = negated);
}

static void compile_null_test(Compiler *compiler, const NullTest *test, int dst)
{
    if (test->argisrow)
        refuse(compiler, "NULL tests of rows are not offloaded");
    compile_is_null(compiler, test->arg, test->nulltesttype == IS_NOT_NULL, dst);
}

static void compile_boolean_test(Compiler *compiler, const BooleanTest *test, int dst)
{
    static const int truths[] = {
        [IS_TRUE] = PS_IS_TRUE,    [IS_NOT_TRUE] = PS_IS_FALSE | PS_IS_NULL,
        [IS_FALSE] = PS_IS_FALSE,  [IS_NOT_FALSE] = PS_IS_TRUE | PS_IS_NULL,
        [IS_UNKNOWN] = PS_IS_NULL, [IS_NOT_UNKNOWN] = PS_IS_TRUE | PS_IS_FALSE,
    };

    compile_as(compiler, test->arg, dst, PS_INT);
    emit_on_stack(compiler, PS_OP_TRUTH, dst, truths[test->booltesttype]);
}

/* From the ELSE upwards, so that any number of branches needs three registers. */
static void compile_case(Compiler *compiler, const CaseExpr *choice, int dst, enum ps_class wanted)
{
    List *outer_subjects = compiler->case_subjects;

    compile_as(compiler, choice->defresult, dst, wanted);
    for (int i = list_length(choice->args) - 1; i >= 0; i--) {
        const CaseWhen *branch = list_nth(choice->args, i);

        if (choice->arg)
            compiler->case_subjects = lcons(choice->arg, list_copy(outer_subjects));
        compile_as(compiler, branch->expr, dst + 1, PS_INT);
        compiler->case_subjects = outer_subjects;
        compile_as(compiler, branch->result, dst + 2, wanted);
        EMIT(compiler, PS_OP_CHOOSE, dst, .args = {(uint8)(dst + 1), (uint8)(dst + 2), (uint8)dst});
    }
}

static void compile_case_subject(Compiler *compiler, int dst, enum ps_class wanted)
{
    List *subjects = compiler->case_subjects;

    if (!subjects)
        elog(ERROR, "CaseTestExpr outside a CASE");
    compiler->case_subjects = list_copy_tail(subjects, 1);
    compile_as(compiler, linitial(subjects), dst, wanted);
    compiler->case_subjects = subjects;
}

/* COALESCE(NOT a = b, (a IS NULL) <> (b IS NULL)) */
static void compile_distinct(Compiler *compiler, const DistinctExpr *distinct, int dst)
{
    compile_operator(compiler, distinct, dst);
    emit_on_stack(compiler, PS_OP_NOT, dst, 0);
    compile_is_null(compiler, linitial(distinct->args), false, dst + 1);
    compile_is_null(compiler, lsecond(distinct->args), false, dst + 2);
    emit_on_stack(compiler, PS_OP_CMP_INT, dst + 1, PS_NE);
    emit_on_stack(compiler, PS_OP_COALESCE, dst, 0);
}

static void compile_null_if(Compiler *compiler, const NullIfExpr *call, int dst,
                            enum ps_class wanted)
{
    compile_operator(compiler, call, dst);
    compile_as(compiler, (Expr *)makeNullConst(call->opresulttype, -1, InvalidOid), dst + 1,
               wanted);
    compile_as(compiler, linitial(call->args), dst + 2, wanted);
    EMIT(compiler, PS_OP_CHOOSE, dst, .args = {(uint8)dst, (uint8)(dst + 1), (uint8)(dst + 2)});
}

static void compile_column(Compiler *compiler, const Var *column, int dst, enum ps_class wanted)
{
    bool decode = wanted == PS_DECIMAL && IS_JOINED(column);

    load_column(compiler, column, dst, decode ? PS_NUMERIC : wanted);
    if (decode)
        emit_on_stack(compiler, PS_OP_DECODE_NUMERIC, dst, 0);
}

static void compile_node(Compiler *compiler, Expr *node, int dst, enum ps_class wanted)
{
    switch (nodeTag(node)) {
    case T_Const:
    case T_Param:
        emit_constant(compiler, constant_value(compiler, node), dst, wanted);
        break;
    case T_Var:
        compile_column(compiler, (Var *)node, dst, wanted);
        break;
    case T_RelabelType:
        compile_as(compiler, ((RelabelType *)node)->arg, dst, wanted);
        break;
    case T_OpExpr:
        compile_operator(compiler, (OpExpr *)node, dst);
        break;
    case T_FuncExpr:
        compile_function(compiler, ((FuncExpr *)node)->funcid, ((FuncExpr *)node)->inputcollid,
                         ((FuncExpr *)node)->args, dst);
        break;
    case T_BoolExpr:
        compile_boolean(compiler, (BoolExpr *)node, dst);
        break;
    case T_NullTest:
        compile_null_test(compiler, (NullTest *)node, dst);
        break;
    case T_BooleanTest:
        compile_boolean_test(compiler, (BooleanTest *)node, dst);
        break;
    case T_ScalarArrayOpExpr:
        compile_any_or_all(compiler, (ScalarArrayOpExpr *)node, dst);
        break;
    case T_CaseExpr:
        compile_case(compiler, (CaseExpr *)node, dst, wanted);
        break;
    case T_CaseTestExpr:
        compile_case_subject(compiler, dst, wanted);
        break;
    case T_CoalesceExpr:
        compile_chain(compiler, PS_OP_COALESCE, ((CoalesceExpr *)node)->args, dst, wanted);
        break;
    case T_DistinctExpr:
        compile_distinct(compiler, (DistinctExpr *)node, dst);
        break;
    case T_NullIfExpr:
        compile_null_if(compiler, (NullIfExpr *)node, dst, wanted);
        break;
    case T_MinMaxExpr:
        compile_extreme(compiler, (MinMaxExpr *)node, dst, wanted);
        break;
    case T_SubscriptingRef:
        compile_subscript(compiler, (SubscriptingRef *)node, dst, wanted);
        break;
    case T_CoerceViaIO:
        compile_text_cast(compiler, (CoerceViaIO *)node, dst);
        break;
    case T_SubPlan:
    case T_AlternativeSubPlan:
        refuse(compiler, "subqueries that depend on the row are not offloaded");
        break;
    default:
        refuse(compiler, "this kind of expression is not offloaded");
    }
}

void compile_as(Compiler *compiler, Expr *expression, int dst, enum ps_class wanted)
{
    /* Not an error: PostgreSQL's own frames may be small enough for this expression. */
    if (stack_is_too_deep() || !builder_fits(compiler->builder))
        refuse(compiler, "the expression is too long");
    if (compiler->refusal)
        return;

    /* They differ only across a user's binary cast. */
    enum ps_class value_class = expression_class(compiler, expression);
    if (value_class != wanted && !(value_class == PS_NUMERIC && wanted == PS_DECIMAL))
        refuse(compiler, "the cast is not offloaded");
    if (!compiler->refusal)
        compile_node(compiler, expression, dst, wanted);
}

/* Any column can be carried from a page to a result, as a word or as its bytes. */
enum ps_class compile_column_class(Oid type)
{
    enum ps_class value_class = device_class(type);

    return value_class != PS_NONE ? value_class : get_typbyval(type) ? PS_INT : PS_BYTES;
}

const char *compile_value(Builder *builder, Expr *expression, const Constants *constants, int dst,
                          enum ps_class *value_class)
{
    Compiler compiler = {.builder = builder, .constants = constants};

    if (*value_class == PS_NONE && IsA(expression, Var)) {
        *value_class = compile_column_class(((Var *)expression)->vartype);
        load_column(&compiler, (Var *)expression, dst, *value_class);
    } else {
        if (*value_class == PS_NONE)
            *value_class = expression_class(&compiler, expression);
        compile_as(&compiler, expression, dst, *value_class);
    }
    return compiler.refusal;
}

const char *compile_filter(Builder *builder, Expr *clause, const Constants *constants)
{
    Compiler compiler = {.builder = builder, .constants = constants};

    compile_as(&compiler, clause, 0, PS_INT);
    EMIT(&compiler, PS_OP_FILTER, 0, .args = {});
    if (!builder_fits(builder))
        refuse(&compiler, "the expression is too long");
    return compiler.refusal;
}

const char *compile_refusal(Expr *clause)
{
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "penstock compile", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Constants *constants = constants_create(NULL);
    Builder builder;

    builder_init(&builder);

    const char *refusal = compile_filter(&builder, constants_extract(constants, clause), constants);
    MemoryContextSwitchTo(caller);
    if (refusal)
        refusal = pstrdup(refusal);
    MemoryContextDelete(scratch);
    return refusal;
}
