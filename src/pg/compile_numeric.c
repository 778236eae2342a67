/* The operations on numerics whose code depends on their arguments, and casts from text. */
#include "pg/compiler.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static bool is_quotient(Expr *expression)
{
    return is_call_of(expression, PS_OP_CMP_QUOTIENT);
}

/* Leaves the dividend and the divisor in two registers. */
static void compile_quotient(Compiler *compiler, Expr *quotient, int dst)
{
    List *arguments = call_in(quotient).arguments;

    compile_as(compiler, linitial(arguments), dst, PS_DECIMAL);
    compile_as(compiler, lsecond(arguments), dst + 1, PS_DECIMAL);
}

static bool is_fixed_column(Expr *expression)
{
    expression = without_relabelling(expression);
    return IsA(expression, Var) && compile_fixed_scale((Var *)expression) >= 0;
}

static bool fits_decimal(const Compiler *compiler, Expr *expression)
{
    if (!is_constant(expression))
        return is_fixed_column(expression);

    const Const *value = constant_value(compiler, expression);
    if (!value || value->constisnull)
        return true;

    const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, value->constvalue));
    text += *text == '-';
    return isdigit((unsigned char)*text) && strlen(text) - !!strchr(text, '.') <= PS_MAX_SCALE;
}

static int mirrored(int outcomes)
{
    return (outcomes & PS_EQ) | (outcomes & PS_LT ? PS_GT : 0) | (outcomes & PS_GT ? PS_LT : 0);
}

/* Stored numerics are compared at any width, unless both sides are sure to fit decimals. */
void compile_numeric_comparison(Compiler *compiler, const Call *call, int dst)
{
    Expr *left = linitial(call->arguments);
    Expr *right = lsecond(call->arguments);
    int outcomes = call->function->imm;

    if (is_quotient(left) || is_quotient(right)) {
        bool mirror = !is_quotient(left);

        compile_quotient(compiler, mirror ? right : left, dst);
        compile_as(compiler, mirror ? left : right, dst + 2, PS_DECIMAL);
        emit_on_stack(compiler, PS_OP_CMP_QUOTIENT, dst, mirror ? mirrored(outcomes) : outcomes);
        return;
    }

    bool decimal = expression_class(compiler, left) == PS_DECIMAL ||
                   expression_class(compiler, right) == PS_DECIMAL ||
                   (is_fixed_column(left) && fits_decimal(compiler, right)) ||
                   (is_fixed_column(right) && fits_decimal(compiler, left));

    compile_as(compiler, left, dst, decimal ? PS_DECIMAL : PS_NUMERIC);
    compile_as(compiler, right, dst + 1, decimal ? PS_DECIMAL : PS_NUMERIC);
    emit_on_stack(compiler, decimal ? PS_OP_CMP_DECIMAL : PS_OP_CMP_NUMERIC, dst, outcomes);
}

/* To as many places as the expression says, or without one, `fixed_places`. */
static void compile_rounded(Compiler *compiler, Expr *number, Expr *places, int fixed_places,
                            enum ps_rounding rounding, int dst)
{
    bool divides = is_quotient(number);

    if (divides)
        compile_quotient(compiler, number, dst);
    else
        compile_as(compiler, number, dst, PS_DECIMAL);
    if (places)
        compile_as(compiler, places, dst + 1 + divides, PS_INT);
    else
        emit_integer(compiler, fixed_places, dst + 1 + divides);
    emit_on_stack(compiler, divides ? PS_OP_ROUND_QUOTIENT : PS_OP_ROUND_DECIMAL, dst, rounding);
}

void compile_rounding(Compiler *compiler, const Call *call, int dst)
{
    Expr *places = list_length(call->arguments) > 1 ? lsecond(call->arguments) : NULL;

    compile_rounded(compiler, linitial(call->arguments), places, 0, call->function->imm, dst);
}

void compile_numeric_typmod(Compiler *compiler, const Call *call, int dst)
{
    const Const *typmod = lsecond(call->arguments);

    if (!IsA(typmod, Const) || typmod->constisnull ||
        DatumGetInt32(typmod->constvalue) < VARHDRSZ) {
        refuse(compiler, "the cast is not offloaded");
        return;
    }

    int32 packed = DatumGetInt32(typmod->constvalue) - VARHDRSZ;
    int scale = ((packed & 0x7ff) ^ 0x400) - 0x400;

    compile_rounded(compiler, linitial(call->arguments), NULL, scale, PS_NEAREST, dst);
    emit_on_stack(compiler, PS_OP_FIT_DECIMAL, dst, (packed >> 16) - Min(scale, 0));
}

void compile_text_cast(Compiler *compiler, const CoerceViaIO *cast, int dst)
{
    Oid from = getBaseType(exprType((Node *)cast->arg));
    Oid to = cast->resulttype;
    bool to_integer = to == INT2OID || to == INT4OID || to == INT8OID;
    bool to_float = to == FLOAT4OID || to == FLOAT8OID;

    if ((from != TEXTOID && from != VARCHAROID) || !(to_integer || to_float || to == NUMERICOID))
        refuse(compiler, "the cast from %s to %s is not offloaded", format_type_be(from),
               format_type_be(to));
    compile_text_as_decimal(compiler, cast->arg, dst);
    if (to_integer)
        emit_on_stack(compiler, PS_OP_MANTISSA, dst, 0);
    if (to_integer || to_float)
        emit_on_stack(compiler, to_float ? PS_OP_DECIMAL_TO_FLOAT : PS_OP_FIT_INT, dst,
                      8 * get_typlen(to));
}
