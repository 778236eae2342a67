/*
 * What the parts of the expression compiler share. Others use compile.h.
 *
 * Registers are a stack: an expression leaves its value in `dst`, and may use those above it.
 * A refusal is sticky, so that the functions here need not check after each step.
 */
#ifndef PENSTOCK_PG_COMPILER_H
#define PENSTOCK_PG_COMPILER_H

#include "pg/compile.h"
#include "pg/functions.h"

struct Compiler {
    Builder *builder;
    const Constants *constants;
    List *case_subjects; /* of the enclosing simple CASEs, innermost first */
    const char *refusal;
};

struct Call {
    const DeviceFunction *function;
    Oid collation;
    List *arguments;
};

#define refuse(compiler, ...)                            \
    do {                                                 \
        if (!(compiler)->refusal)                        \
            (compiler)->refusal = psprintf(__VA_ARGS__); \
    } while (0)

#define EMIT(compiler, op, to, ...) \
    compiler_emit(compiler, to, (struct ps_instruction){.opcode = (op), __VA_ARGS__})

/* compile.c */
void compiler_emit(Compiler *compiler, int dst, struct ps_instruction instruction);
void emit_on_stack(Compiler *compiler, uint8 opcode, int dst, int imm); /* op(dst, dst + 1, ...) */
void emit_constant(Compiler *compiler, const Const *value, int dst, enum ps_class value_class);
void emit_integer(Compiler *compiler, int64 number, int dst);
void compile_as(Compiler *compiler, Expr *expression, int dst, enum ps_class wanted);
void compile_is_null(Compiler *compiler, Expr *argument, bool negated, int dst);
enum ps_class expression_class(Compiler *compiler, Expr *expression);
Expr *without_relabelling(Expr *expression);
bool is_constant(const Expr *expression);
const Const *constant_value(const Compiler *compiler, const Expr *constant); /* NULL if unknown */

/* compile_call.c. A Call has no function if the compiler has refused it. */
Call find_call(Compiler *compiler, Oid oid, Oid collation, List *arguments);
Call call_in(Expr *expression); /* or if the expression is anything else; it does not refuse */
bool is_call_of(Expr *expression, uint8 opcode);
void compile_call(Compiler *compiler, const Call *call, int dst);
void compile_plain_call(Compiler *compiler, const Call *call, int dst);
void compile_argument(Compiler *compiler, const Call *call, int position, int dst,
                      enum ps_class wanted);
void compile_extreme(Compiler *compiler, const MinMaxExpr *extreme, int dst, enum ps_class wanted);

/* compile_array.c */
void compile_any_or_all(Compiler *compiler, const ScalarArrayOpExpr *test, int dst);
void compile_subscript(Compiler *compiler, const SubscriptingRef *subscript, int dst,
                       enum ps_class wanted);
CallCompiler compile_array_comparison;

/* compile_json.c */
bool is_json_part(Expr *expression);
void compile_json_part(Compiler *compiler, Expr *expression, int dst); /* into two registers */
void compile_text_as_decimal(Compiler *compiler, Expr *text, int dst);
CallCompiler compile_json_text, compile_json_test, compile_json_cast;

/* compile_numeric.c */
void compile_text_cast(Compiler *compiler, const CoerceViaIO *cast, int dst);
CallCompiler compile_numeric_comparison, compile_rounding, compile_numeric_typmod;

/* compile_pattern.c */
CallCompiler compile_like, compile_regex;

/* compile_time.c */
void compile_span(Compiler *compiler, Expr *interval, int dst);
CallCompiler compile_extract, compile_date_trunc, compile_at_time_zone;

/* For a function whose result no register can hold, so that only certain others can take it. */
CallCompiler compile_only_as_argument;

#endif
