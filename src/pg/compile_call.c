/* Calls of functions and operators, as the rows of the allow-list describe them. */
#include "pg/compiler.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/lookups.h"

static void check_collation(Compiler *compiler, CollationNeed need, Oid collation)
{
    if (need == COLLATION_ANY)
        return;
    if (!OidIsValid(collation))
        refuse(compiler, "the collation cannot be determined");
    else if (!get_collation_isdeterministic(collation))
        refuse(compiler, "collation \"%s\" is not deterministic", get_collation_name(collation));
    else if (need == COLLATION_BYTEWISE && !compat_collation_is_bytewise(collation))
        refuse(compiler, "collation \"%s\" does not order by bytes", get_collation_name(collation));
}

Call find_call(Compiler *compiler, Oid oid, Oid collation, List *arguments)
{
    const DeviceFunction *function = device_function(oid);

    if (!function)
        refuse(compiler, "function %s is not offloaded", format_procedure(oid));
    else if (function->reads_characters && GetDatabaseEncoding() != PG_UTF8 &&
             pg_database_encoding_max_length() > 1)
        refuse(compiler, "function %s is not offloaded in encoding %s", format_procedure(oid),
               GetDatabaseEncodingName());
    else
        check_collation(compiler, function->collation, collation);
    return (Call){compiler->refusal ? NULL : function, collation, arguments};
}

Call call_in(Expr *expression)
{
    expression = without_relabelling(expression);
    if (IsA(expression, OpExpr)) {
        const OpExpr *call = (OpExpr *)expression;

        return (Call){device_function(get_opcode(call->opno)), call->inputcollid, call->args};
    }
    if (IsA(expression, FuncExpr)) {
        const FuncExpr *call = (FuncExpr *)expression;

        return (Call){device_function(call->funcid), call->inputcollid, call->args};
    }
    return (Call){NULL};
}

bool is_call_of(Expr *expression, uint8 opcode)
{
    const DeviceFunction *function = call_in(expression).function;

    return function && function->opcode == opcode;
}

/* dst = prepare(from), for a value of the given expression's type. */
static void emit_preparation(Compiler *compiler, uint8 prepare, Expr *expression, int from, int dst)
{
    bool needs_table = ps_signatures[prepare].args[1] != PS_NONE;

    if (needs_table)
        emit_constant(compiler,
                      prepare == PS_OP_ENUM_RANK ? lookup_enum(exprType((Node *)expression))
                                                 : lookup_zone(session_timezone),
                      dst + 1, PS_BYTES);
    EMIT(compiler, prepare, dst, .args = {(uint8)from, (uint8)(dst + needs_table)});
}

void compile_argument(Compiler *compiler, const Call *call, int position, int dst,
                      enum ps_class wanted)
{
    Expr *argument = list_nth(call->arguments, position);
    uint8 prepare = position < (int)lengthof(call->function->prepare)
                        ? call->function->prepare[position]
                        : PS_OP_NONE;

    if (prepare == PS_OP_NONE) {
        compile_as(compiler, argument, dst, wanted);
    } else if (prepare == PS_OP_INTERVAL_SPAN) {
        compile_span(compiler, argument, dst);
    } else {
        compile_as(compiler, argument, dst, ps_signatures[prepare].args[0]);
        emit_preparation(compiler, prepare, argument, dst, dst);
    }
}

void compile_plain_call(Compiler *compiler, const Call *call, int dst)
{
    const DeviceFunction *function = call->function;
    const uint8 *classes = ps_signatures[function->opcode].args;

    if (function->opcode == PS_OP_NONE) {
        compile_argument(compiler, call, 0, dst,
                         expression_class(compiler, linitial(call->arguments)));
        return;
    }
    for (int i = 0; i < PS_MAX_ARGS && classes[i] != PS_NONE; i++) {
        if (i < list_length(call->arguments))
            compile_argument(compiler, call, i, dst + i, classes[i]);
        else if (classes[i] == PS_INT)
            emit_integer(compiler, function->omitted, dst + i);
        else
            emit_constant(compiler, lookup_zone(session_timezone), dst + i, PS_BYTES);
    }
    emit_on_stack(compiler, function->opcode, dst, function->imm);
}

void compile_call(Compiler *compiler, const Call *call, int dst)
{
    if (call->function)
        (call->function->compile ? call->function->compile : compile_plain_call)(compiler, call,
                                                                                 dst);
}

void compile_only_as_argument(Compiler *compiler, const Call *call, int dst)
{
    refuse(compiler, "the result of %s is not offloaded where it is used",
           format_procedure(call->function->oid));
}

/* One argument at a time. Of two that are equal the earlier stays, as 1.0 does before 1.00. */
void compile_extreme(Compiler *compiler, const MinMaxExpr *extreme, int dst, enum ps_class wanted)
{
    Oid less = lookup_type_cache(extreme->minmaxtype, TYPECACHE_LT_OPR)->lt_opr;
    const DeviceFunction *order =
        find_call(compiler, get_opcode(less), extreme->inputcollid, NIL).function;
    uint8 best = (uint8)dst, next = best + 1, scratch = best + 2;

    compile_as(compiler, linitial(extreme->args), best, wanted);
    for (int i = 1; order && i < list_length(extreme->args); i++) {
        uint8 compared = order->prepare[0] ? scratch : best;

        compile_as(compiler, list_nth(extreme->args, i), next, wanted);
        for (int side = 0; order->prepare[0] && side < 2; side++)
            emit_preparation(compiler, order->prepare[0], (Expr *)extreme, best + side,
                             scratch + side);
        EMIT(compiler, wanted == PS_DECIMAL ? PS_OP_CMP_DECIMAL : order->opcode, scratch,
             .args = {compared, (uint8)(compared + 1)},
             .imm = extreme->op == IS_GREATEST ? PS_LT : PS_GT);
        EMIT(compiler, PS_OP_CHOOSE, best, .args = {scratch, next, best});
        emit_on_stack(compiler, PS_OP_COALESCE, best, 0);
    }
}
