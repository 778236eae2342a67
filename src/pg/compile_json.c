/* jsonb. What -> gives is a container and the number of one of its children, in two registers. */
#include "pg/compiler.h"

#include "miscadmin.h"

static bool is_step(Expr *expression, CallCompiler *kind)
{
    return (is_call_of(expression, PS_OP_JSON_FIELD) ||
            is_call_of(expression, PS_OP_JSON_ELEMENT)) &&
           call_in(expression).function->compile == kind;
}

bool is_json_part(Expr *expression)
{
    return is_step(expression, compile_only_as_argument);
}

static void compile_step(Compiler *compiler, const Call *call, int dst)
{
    uint8 opcode = call->function->opcode;
    Expr *document = linitial(call->arguments);

    check_stack_depth();
    if (is_json_part(document)) {
        compile_json_part(compiler, document, dst);
        emit_on_stack(compiler, PS_OP_JSON_OPEN, dst, 0);
    } else {
        compile_as(compiler, document, dst, PS_BYTES);
    }
    compile_as(compiler, lsecond(call->arguments), dst + 1, ps_signatures[opcode].args[1]);
    EMIT(compiler, opcode, dst + 1, .args = {(uint8)dst, (uint8)(dst + 1)});
}

void compile_json_part(Compiler *compiler, Expr *expression, int dst)
{
    if (is_json_part(expression)) {
        Call call = call_in(expression);

        compile_step(compiler, &call, dst);
    } else {
        compile_as(compiler, expression, dst, PS_BYTES);
        emit_integer(compiler, PS_JSON_WHOLE, dst + 1);
    }
}

void compile_json_text(Compiler *compiler, const Call *call, int dst)
{
    compile_step(compiler, call, dst);
    emit_on_stack(compiler, PS_OP_JSON_TEXT, dst, 0);
}

void compile_json_test(Compiler *compiler, const Call *call, int dst)
{
    compile_json_part(compiler, linitial(call->arguments), dst);
    compile_as(compiler, lsecond(call->arguments), dst + 2, PS_BYTES);
    emit_on_stack(compiler, call->function->opcode, dst, call->function->imm);
}

void compile_json_cast(Compiler *compiler, const Call *call, int dst)
{
    compile_json_part(compiler, linitial(call->arguments), dst);
    emit_on_stack(compiler, PS_OP_JSON_NUMBER, dst, false);
    if (call->function->opcode != PS_OP_JSON_NUMBER)
        emit_on_stack(compiler, call->function->opcode, dst, call->function->imm);
}

/* A number that ->> would print is taken as it is stored. */
void compile_text_as_decimal(Compiler *compiler, Expr *text, int dst)
{
    if (is_step(text, compile_json_text)) {
        Call call = call_in(text);

        compile_step(compiler, &call, dst);
        emit_on_stack(compiler, PS_OP_JSON_NUMBER, dst, true);
    } else {
        compile_as(compiler, text, dst, PS_BYTES);
        emit_on_stack(compiler, PS_OP_PARSE_DECIMAL, dst, 0);
    }
}
