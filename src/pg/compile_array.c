/* ANY and ALL, over lists and stored arrays, and the other operations on arrays. */
#include "pg/compiler.h"

#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/lookups.h"

/* A shorter list is searched faster in sorted order. */
#define MIN_HASHED_MEMBERS 32

#define MAX_MEMBERS ((int)(PS_MAX_PROGRAM_BYTES / sizeof(struct ps_constant)))

/* A stand-in for an argument whose value is not known yet. */
static Expr *unknown_value(Oid type)
{
    Param *param = makeNode(Param);

    param->paramtype = type;
    return (Expr *)param;
}

static bool is_list(const Expr *array)
{
    return IsA(array, ArrayExpr) && !((const ArrayExpr *)array)->multidims;
}

/* An array's elements as expressions. A NULL or unknown array acts as one element of that kind. */
static List *array_elements(Compiler *compiler, Expr *array)
{
    Oid type = get_base_element_type(exprType((Node *)array));
    List *elements = NIL;

    if (is_list(array))
        return ((ArrayExpr *)array)->elements;

    const Const *value = constant_value(compiler, array);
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
    while (!compiler->refusal && array_iterate(iterator, &element, &is_null)) {
        elements =
            lappend(elements, makeConst(type, -1, InvalidOid, length, element, is_null, by_value));
        if (list_length(elements) > MAX_MEMBERS)
            refuse(compiler, "the list is too long");
    }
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

static void emit_search(Compiler *compiler, uint8 opcode, List *members, bool unpadded, int dst)
{
    enum ps_class value_class = ps_signatures[opcode].args[0];

    if (list_length(members) < MIN_HASHED_MEMBERS ||
        (value_class != PS_INT && value_class != PS_BYTES)) {
        EMIT(compiler, opcode, dst, .args = {(uint8)dst}, .count = (uint32)list_length(members),
             .imm = builder_add_set(compiler->builder, members, value_class, unpadded));
        return;
    }
    emit_constant(compiler,
                  value_class == PS_INT ? lookup_integers(members)
                                        : lookup_strings(members, unpadded),
                  dst + 1, PS_BYTES);
    emit_on_stack(compiler, value_class == PS_INT ? PS_OP_HASHED_INT : PS_OP_HASHED_BYTES, dst, 0);
}

static void compile_membership(Compiler *compiler, const Call *call, uint8 opcode, List *elements,
                               int dst)
{
    List *members = NIL;
    ListCell *cell;

    foreach(cell, elements)
        if (!lfirst_node(Const, cell)->constisnull)
            members = lappend(members, unconstify(Const *, lookup_plain(lfirst(cell))));

    compile_argument(compiler, call, 0, dst, ps_signatures[opcode].args[0]);
    emit_search(compiler, opcode, members, call->function->prepare[1] == PS_OP_TRIM_PADDING, dst);
    if (list_length(members) < list_length(elements)) {
        compile_as(compiler, (Expr *)makeBoolConst(false, true), dst + 1, PS_INT);
        emit_on_stack(compiler, PS_OP_OR, dst, 0);
    }
    if (call->function->imm == PS_NE)
        emit_on_stack(compiler, PS_OP_NOT, dst, 0);
}

static void compile_list(Compiler *compiler, const Call *call, bool any, int dst)
{
    Expr *subject = linitial(call->arguments);
    Expr *array = lsecond(call->arguments);
    List *elements = array_elements(compiler, array);
    uint8 opcode = set_opcode(call->function, any, expression_class(compiler, subject));

    if (!elements) { /* false for ANY and true for ALL, even of NULL, if the subject has a value */
        compile_is_null(compiler, subject, false, dst);
        emit_on_stack(compiler, PS_OP_TRUTH, dst, any ? 0 : PS_IS_TRUE | PS_IS_FALSE);
    } else if (opcode && is_constant(array) && list_length(elements) > 1) {
        compile_membership(compiler, call, opcode, elements, dst);
    } else {
        for (int i = 0; i < list_length(elements) && !compiler->refusal; i++) {
            Call one = {call->function, call->collation,
                        list_make2(subject, list_nth(elements, i))};

            compile_call(compiler, &one, dst + (i > 0));
            if (i > 0) /* a list is computed in full before any of it is compared */
                emit_on_stack(compiler, any ? PS_OP_OR : PS_OP_AND, dst, !is_constant(array));
        }
    }
}

/* Looks through a cast that leaves the elements as they are, such as varchar[] to text[]. */
static Expr *stored_array(Expr *array)
{
    if (IsA(array, ArrayCoerceExpr) &&
        IsA(without_relabelling(((ArrayCoerceExpr *)array)->elemexpr), CaseTestExpr))
        return ((ArrayCoerceExpr *)array)->arg;
    return array;
}

static Oid element_type(Expr *array)
{
    return get_base_element_type(exprType((Node *)array));
}

/* dst = op(dst, dst + 1), where one of them is an array of such elements. */
static void emit_array_operator(Compiler *compiler, uint8 opcode, int imm, Oid element, int dst)
{
    enum ps_class value_class = device_class(element);
    int16 length;
    bool by_value;
    char align;

    get_typlenbyvalalign(element, &length, &by_value, &align);
    if ((value_class != PS_INT && value_class != PS_BYTES) ||
        (length < 0 ? align != TYPALIGN_INT : (int)att_align_nominal(length, align) != length))
        refuse(compiler, "arrays of %s are not offloaded", format_type_be(element));
    EMIT(compiler, opcode, dst, .args = {(uint8)dst, (uint8)(dst + 1)}, .imm = imm,
         .count = (uint32)Max(length, 0));
}

/* Whether the function compares two words or two strings just as they are stored. */
static bool compares_directly(const DeviceFunction *function)
{
    uint8 opcode = function->opcode;

    return (opcode == PS_OP_CMP_INT || opcode == PS_OP_EQ_BYTES || opcode == PS_OP_CMP_BYTES) &&
           !function->prepare[0] && !function->prepare[1];
}

/* x op ALL (a) is NOT (x opposite-op ANY (a)). */
static void compile_stored_array_test(Compiler *compiler, const Call *call, bool any, int dst)
{
    const DeviceFunction *function = call->function;
    Expr *array = stored_array(lsecond(call->arguments));
    bool of_words = function->opcode == PS_OP_CMP_INT;

    if (!compares_directly(function))
        refuse(compiler,
               "ANY and ALL with this operator are offloaded only for lists and constants");
    compile_as(compiler, linitial(call->arguments), dst, of_words ? PS_INT : PS_BYTES);
    compile_as(compiler, array, dst + 1, PS_BYTES);
    emit_array_operator(compiler, of_words ? PS_OP_ANY_INT : PS_OP_ANY_BYTES,
                        any ? function->imm : function->imm ^ (PS_LT | PS_EQ | PS_GT),
                        element_type(array), dst);
    if (!any)
        emit_on_stack(compiler, PS_OP_NOT, dst, 0);
}

void compile_any_or_all(Compiler *compiler, const ScalarArrayOpExpr *test, int dst)
{
    Call call = find_call(compiler, get_opcode(test->opno), test->inputcollid, test->args);
    Expr *array = lsecond(test->args);

    if (call.function && (is_constant(array) || is_list(array)))
        compile_list(compiler, &call, test->useOr, dst);
    else if (call.function)
        compile_stored_array_test(compiler, &call, test->useOr, dst);
}

void compile_array_comparison(Compiler *compiler, const Call *call, int dst)
{
    Oid element = element_type(linitial(call->arguments));
    Oid equals = OidIsValid(element) ? lookup_type_cache(element, TYPECACHE_EQ_OPR)->eq_opr : 0;
    const DeviceFunction *equality = device_function(get_opcode(equals));

    if (!equality || !compares_directly(equality)) {
        refuse(compiler, "comparisons of %s are not offloaded",
               format_type_be(exprType(linitial(call->arguments))));
        return;
    }
    find_call(compiler, equality->oid, call->collation, NIL);
    compile_as(compiler, stored_array(linitial(call->arguments)), dst, PS_BYTES);
    compile_as(compiler, stored_array(lsecond(call->arguments)), dst + 1, PS_BYTES);
    emit_array_operator(compiler, call->function->opcode, call->function->imm, element, dst);
}

void compile_subscript(Compiler *compiler, const SubscriptingRef *subscript, int dst,
                       enum ps_class wanted)
{
    Oid element = get_element_type(subscript->refcontainertype);

    if (!OidIsValid(element) || subscript->refassgnexpr || subscript->reflowerindexpr ||
        list_length(subscript->refupperindexpr) != 1) {
        refuse(compiler, "the only subscript that is offloaded is a single one of an array");
        return;
    }
    compile_as(compiler, subscript->refexpr, dst, PS_BYTES);
    compile_as(compiler, linitial(subscript->refupperindexpr), dst + 1, PS_INT);
    emit_array_operator(compiler, wanted == PS_INT ? PS_OP_SUBSCRIPT_INT : PS_OP_SUBSCRIPT_BYTES, 0,
                        element, dst);
}
