/*
 * Registers are a stack: an expression leaves its value in `dst`, and may use those above it.
 * A refusal is sticky, so that the functions here need not check after each step.
 */
#include "pg/compile.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/regproc.h"

#include "pg/compat.h"
#include "pg/functions.h"

typedef struct Compiler {
    Builder *builder;
    const Constants *constants;
    List *case_subjects; /* of the enclosing simple CASEs, innermost first */
    const char *refusal;
} Compiler;

static void compile(Compiler *compiler, Expr *expression, int dst, enum ps_class wanted);

#define refuse(compiler, ...)                            \
    do {                                                 \
        if (!(compiler)->refusal)                        \
            (compiler)->refusal = psprintf(__VA_ARGS__); \
    } while (0)

#define EMIT(compiler, op, to, ...) \
    builder_add_instruction(        \
        (compiler)->builder,        \
        (struct ps_instruction){.opcode = (op), .dst = (uint8)(to), __VA_ARGS__})

/* dst = op(dst, dst + 1) */
static void emit_on_stack(Compiler *compiler, uint8 opcode, int dst, int imm)
{
    bool binary = ps_signatures[opcode].args[1] != PS_NONE;

    EMIT(compiler, opcode, dst, .args = {(uint8)dst, (uint8)(dst + binary)}, .imm = imm);
}

/* A stand-in for an argument whose value is not known yet. */
static Expr *unknown_value(Oid type)
{
    Param *param = makeNode(Param);

    param->paramtype = type;
    return (Expr *)param;
}

static bool is_constant(const Expr *expression)
{
    return IsA(expression, Const) || IsA(expression, Param);
}

/* NULL while it is unknown. */
static const Const *constant_value(const Compiler *compiler, const Expr *constant)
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
static enum ps_class class_of(Compiler *compiler, Expr *expression)
{
    Oid type = exprType((Node *)expression);
    enum ps_class value_class = device_class(type);

    if (value_class == PS_NONE)
        refuse(compiler, "type %s is not offloaded", format_type_be(type));
    while (IsA(expression, RelabelType))
        expression = ((RelabelType *)expression)->arg;
    if (value_class == PS_NUMERIC && !IsA(expression, Var) && !is_constant(expression))
        return PS_DECIMAL;
    return value_class;
}

static void load_column(Compiler *compiler, const Var *column, int dst, enum ps_class value_class)
{
    if (column->varattno <= 0)
        refuse(compiler, "system columns and whole rows are not offloaded");
    if (column->varno == JOINED_VARNO)
        EMIT(compiler, PS_OP_JOINED, dst, .slot = (uint8)column->varnosyn,
             .imm = column->varattno - 1, .count = value_class);
    else
        EMIT(compiler, PS_OP_COLUMN, dst, .imm = column->varattno - 1, .count = value_class);
}

static void check_collation(Compiler *compiler, const DeviceFunction *function, Oid collation)
{
    if (function->collation == COLLATION_ANY)
        return;
    if (!OidIsValid(collation))
        refuse(compiler, "the collation cannot be determined");
    else if (!get_collation_isdeterministic(collation))
        refuse(compiler, "collation \"%s\" is not deterministic", get_collation_name(collation));
    else if (function->collation == COLLATION_BYTEWISE && !compat_collation_is_bytewise(collation))
        refuse(compiler, "collation \"%s\" does not order by bytes", get_collation_name(collation));
    if (function->opcode == PS_OP_LIKE && GetDatabaseEncoding() != PG_UTF8 &&
        pg_database_encoding_max_length() > 1)
        refuse(compiler, "LIKE is not offloaded in encoding %s", GetDatabaseEncodingName());
}

static const DeviceFunction *find_function(Compiler *compiler, Oid oid, Oid collation)
{
    const DeviceFunction *function = device_function(oid);

    if (function)
        check_collation(compiler, function, collation);
    else
        refuse(compiler, "function %s is not offloaded", format_procedure(oid));
    return function;
}

static void compile_argument(Compiler *compiler, const DeviceFunction *function, int position,
                             Expr *argument, int dst, enum ps_class wanted)
{
    uint8 prepare = function->prepare[position];

    compile(compiler, argument, dst, prepare ? ps_signatures[prepare].args[0] : wanted);
    if (prepare)
        emit_on_stack(compiler, prepare, dst, 0);
}

static void compile_call(Compiler *compiler, Oid oid, Oid collation, List *arguments, int dst)
{
    const DeviceFunction *function = find_function(compiler, oid, collation);

    if (!function)
        return;

    uint8 opcode = function->opcode;
    if (opcode == PS_OP_NONE) {
        compile(compiler, linitial(arguments), dst, class_of(compiler, linitial(arguments)));
        return;
    }
    if (opcode == PS_OP_CMP_NUMERIC && (class_of(compiler, linitial(arguments)) == PS_DECIMAL ||
                                        class_of(compiler, lsecond(arguments)) == PS_DECIMAL))
        opcode = PS_OP_CMP_DECIMAL;
    for (int i = 0; i < list_length(arguments); i++)
        compile_argument(compiler, function, i, list_nth(arguments, i), dst + i,
                         ps_signatures[opcode].args[i]);
    emit_on_stack(compiler, opcode, dst, function->imm);
}

static Oid operator_function(Oid operator, Oid function)
{
    return OidIsValid(function) ? function : get_opcode(operator);
}

static void compile_operator(Compiler *compiler, const OpExpr *call, int dst)
{
    compile_call(compiler, operator_function(call->opno, call->opfuncid), call->inputcollid,
                 call->args, dst);
}

static void compile_chain(Compiler *compiler, uint8 opcode, List *arguments, int dst,
                          enum ps_class value_class)
{
    compile(compiler, linitial(arguments), dst, value_class);
    for (int i = 1; i < list_length(arguments); i++) {
        compile(compiler, list_nth(arguments, i), dst + 1, value_class);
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
static void compile_is_null(Compiler *compiler, Expr *argument, bool negated, int dst)
{
    if (IsA(argument, Var))
        load_column(compiler, (Var *)argument, dst, PS_NONE);
    else
        compile(compiler, argument, dst, class_of(compiler, argument));
    emit_on_stack(compiler, PS_OP_IS_NULL, dst, negated);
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

    compile(compiler, test->arg, dst, PS_INT);
    emit_on_stack(compiler, PS_OP_TRUTH, dst, truths[test->booltesttype]);
}

/* From the ELSE upwards, so that any number of branches needs three registers. */
static void compile_case(Compiler *compiler, const CaseExpr *choice, int dst, enum ps_class wanted)
{
    List *outer_subjects = compiler->case_subjects;

    compile(compiler, choice->defresult, dst, wanted);
    for (int i = list_length(choice->args) - 1; i >= 0; i--) {
        const CaseWhen *branch = list_nth(choice->args, i);

        if (choice->arg)
            compiler->case_subjects = lcons(choice->arg, list_copy(outer_subjects));
        compile(compiler, branch->expr, dst + 1, PS_INT);
        compiler->case_subjects = outer_subjects;
        compile(compiler, branch->result, dst + 2, wanted);
        EMIT(compiler, PS_OP_CHOOSE, dst, .args = {(uint8)(dst + 1), (uint8)(dst + 2), (uint8)dst});
    }
}

static void compile_case_subject(Compiler *compiler, int dst, enum ps_class wanted)
{
    List *subjects = compiler->case_subjects;

    if (!subjects)
        elog(ERROR, "CaseTestExpr outside a CASE");
    compiler->case_subjects = list_copy_tail(subjects, 1);
    compile(compiler, linitial(subjects), dst, wanted);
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
    compile(compiler, (Expr *)makeNullConst(call->opresulttype, -1, InvalidOid), dst + 1, wanted);
    compile(compiler, linitial(call->args), dst + 2, wanted);
    EMIT(compiler, PS_OP_CHOOSE, dst, .args = {(uint8)dst, (uint8)(dst + 1), (uint8)(dst + 2)});
}

/* An array's elements as expressions. A NULL or unknown array acts as one element of that kind. */
static List *array_elements(Compiler *compiler, Expr *array)
{
    Oid type = get_base_element_type(exprType((Node *)array));
    List *elements = NIL;

    if (IsA(array, ArrayExpr) && !((ArrayExpr *)array)->multidims)
        return ((ArrayExpr *)array)->elements;
    if (!is_constant(array))
        refuse(compiler, "ANY and ALL are offloaded only for lists and constant arrays");

    const Const *value = is_constant(array) ? constant_value(compiler, array) : NULL;
    if (!value)
        return list_make1(unknown_value(type));
    if (value->constisnull)
        return list_make1(makeNullConst(type, -1, InvalidOid));

    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(value->constvalue), 0, NULL);
    int16 length;
    bool by_value;
    Datum element;
    bool is_null;

    get_typlenbyval(type, &length, &by_value);
    /* More would not fit a program, and the builder notices from these. */
    while (list_length(elements) <= (int)(PS_MAX_PROGRAM_BYTES / sizeof(struct ps_constant)) &&
           array_iterate(iterator, &element, &is_null))
        elements =
            lappend(elements, makeConst(type, -1, InvalidOid, length, element, is_null, by_value));
    return elements;
}

/* The set operator that does the work of this comparison with ANY or ALL, if there is one. */
static uint8 set_opcode(const DeviceFunction *function, bool any, enum ps_class subject_class)
{
    if (function->imm != (any ? PS_EQ : PS_NE) ||
        (function->prepare[1] && function->prepare[1] != PS_OP_TRIM_PADDING))
        return PS_OP_NONE;

    switch (function->opcode) {
    case PS_OP_CMP_INT:
        return PS_OP_IN_INT;
    case PS_OP_CMP_FLOAT:
        return PS_OP_IN_FLOAT;
    case PS_OP_EQ_BYTES:
        return PS_OP_IN_BYTES;
    case PS_OP_CMP_NUMERIC:
        return subject_class == PS_NUMERIC ? PS_OP_IN_NUMERIC : PS_OP_NONE;
    default:
        return PS_OP_NONE;
    }
}

static void compile_membership(Compiler *compiler, const DeviceFunction *function, uint8 opcode,
                               Expr *subject, List *elements, int dst)
{
    enum ps_class value_class = ps_signatures[opcode].args[0];
    List *members = NIL;
    ListCell *cell;

    foreach(cell, elements)
        if (!lfirst_node(Const, cell)->constisnull)
            members = lappend(members, lfirst(cell));

    compile_argument(compiler, function, 0, subject, dst, value_class);
    EMIT(compiler, opcode, dst, .args = {(uint8)dst}, .count = (uint32)list_length(members),
         .imm = builder_add_set(compiler->builder, members, value_class,
                                function->prepare[1] == PS_OP_TRIM_PADDING));
    if (list_length(members) < list_length(elements)) {
        compile(compiler, (Expr *)makeBoolConst(false, true), dst + 1, PS_INT);
        emit_on_stack(compiler, PS_OP_OR, dst, 0);
    }
    if (function->imm == PS_NE)
        emit_on_stack(compiler, PS_OP_NOT, dst, 0);
}

static void compile_any_or_all(Compiler *compiler, const ScalarArrayOpExpr *call, int dst)
{
    Oid oid = operator_function(call->opno, call->opfuncid);
    const DeviceFunction *function = find_function(compiler, oid, call->inputcollid);
    Expr *subject = linitial(call->args);
    Expr *array = lsecond(call->args);

    if (!function)
        return;

    List *elements = array_elements(compiler, array);
    uint8 opcode = set_opcode(function, call->useOr, class_of(compiler, subject));

    if (!elements) { /* false for ANY and true for ALL, even of NULL, if the subject has a value */
        compile_is_null(compiler, subject, false, dst);
        emit_on_stack(compiler, PS_OP_TRUTH, dst, call->useOr ? 0 : PS_IS_TRUE | PS_IS_FALSE);
    } else if (opcode && is_constant(array) && list_length(elements) > 1) {
        compile_membership(compiler, function, opcode, subject, elements, dst);
    } else {
        for (int i = 0; i < list_length(elements) && !compiler->refusal; i++) {
            compile_call(compiler, oid, call->inputcollid,
                         list_make2(subject, list_nth(elements, i)), dst + (i > 0));
            if (i > 0) /* a list is computed in full before any of it is compared */
                emit_on_stack(compiler, call->useOr ? PS_OP_OR : PS_OP_AND, dst,
                              !is_constant(array));
        }
    }
}

static void compile_column(Compiler *compiler, const Var *column, int dst, enum ps_class wanted)
{
    bool decode = wanted == PS_DECIMAL && column->varno == JOINED_VARNO;

    load_column(compiler, column, dst, decode ? PS_NUMERIC : wanted);
    if (decode)
        emit_on_stack(compiler, PS_OP_DECODE_NUMERIC, dst, 0);
}

static void compile_node(Compiler *compiler, Expr *node, int dst, enum ps_class wanted)
{
    switch (nodeTag(node)) {
    case T_Const:
    case T_Param:
        EMIT(compiler, PS_OP_CONSTANT, dst,
             .imm =
                 builder_add_constant(compiler->builder, constant_value(compiler, node), wanted));
        break;
    case T_Var:
        compile_column(compiler, (Var *)node, dst, wanted);
        break;
    case T_RelabelType:
        compile(compiler, ((RelabelType *)node)->arg, dst, wanted);
        break;
    case T_OpExpr:
        compile_operator(compiler, (OpExpr *)node, dst);
        break;
    case T_FuncExpr:
        compile_call(compiler, ((FuncExpr *)node)->funcid, ((FuncExpr *)node)->inputcollid,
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
    default:
        refuse(compiler, "this kind of expression is not offloaded");
    }
}

static void compile(Compiler *compiler, Expr *expression, int dst, enum ps_class wanted)
{
    check_stack_depth();
    if (dst >= PS_REGISTERS)
        refuse(compiler, "the expression is nested too deeply");
    if (!builder_fits(compiler->builder))
        refuse(compiler, "the expression is too long");
    if (compiler->refusal)
        return;

    /* They differ only across a user's binary cast. */
    enum ps_class value_class = class_of(compiler, expression);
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

    if (*value_class == PS_NONE && IsA(expression, Var) && dst < PS_REGISTERS) {
        *value_class = compile_column_class(((Var *)expression)->vartype);
        load_column(&compiler, (Var *)expression, dst, *value_class);
    } else {
        if (*value_class == PS_NONE)
            *value_class = class_of(&compiler, expression);
        compile(&compiler, expression, dst, *value_class);
    }
    return compiler.refusal;
}

const char *compile_filter(Builder *builder, Expr *clause, const Constants *constants)
{
    Compiler compiler = {.builder = builder, .constants = constants};

    compile(&compiler, clause, 0, PS_INT);
    EMIT(&compiler, PS_OP_FILTER, 0, .args = {0});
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
