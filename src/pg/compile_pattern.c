/* LIKE, ILIKE and regular expressions. */
#include "pg/compiler.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/regex.h"

#define CAPITAL_I_WITH_GRAVE "\xc3\x8c"

/* Turkish lowers I to a dotless i, and Lithuanian takes an accented I apart. */
static bool lowers_as_english(Oid collation)
{
    const char *capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    return strcmp(str_tolower(capitals, strlen(capitals), collation),
                  "abcdefghijklmnopqrstuvwxyz") == 0 &&
           (GetDatabaseEncoding() != PG_UTF8 ||
            IS_HIGHBIT_SET(*str_tolower(CAPITAL_I_WITH_GRAVE, 2, collation)));
}

static int match_flags(Compiler *compiler, const Call *call)
{
    int flags = call->function->imm;

    if (call->function->opcode != PS_OP_ILIKE)
        return flags;
    if (compat_ctype_is_ascii(call->collation))
        return flags | PS_ASCII_CASE;
    if (!lowers_as_english(call->collation))
        refuse(compiler, "collation \"%s\" has its own rules for the case of I",
               get_collation_name(call->collation));
    return flags;
}

void compile_like(Compiler *compiler, const Call *call, int dst)
{
    compile_as(compiler, linitial(call->arguments), dst, PS_BYTES);
    compile_as(compiler, lsecond(call->arguments), dst + 1, PS_BYTES);
    emit_on_stack(compiler, call->function->opcode, dst, match_flags(compiler, call));
}

static List *patterns_of(Compiler *compiler, const Call *call)
{
    Expr *regex = lsecond(call->arguments);
    const Const *value = is_constant(regex) ? constant_value(compiler, regex) : NULL;
    List *patterns = NIL;

    if (!is_constant(regex))
        refuse(compiler, "a regular expression is offloaded only if it is the same for all rows");
    if (value && !value->constisnull)
        patterns = regex_as_patterns(TextDatumGetCString(value->constvalue),
                                     call->function->opcode == PS_OP_ILIKE, call->collation);
    if (!patterns && IsA(regex, Const))
        refuse(compiler, "no text was found that every match of the regular expression must have");
    return patterns;
}

/* With no pattern, as for a parameter that is not known yet, every row is undecided. */
void compile_regex(Compiler *compiler, const Call *call, int dst)
{
    List *patterns = patterns_of(compiler, call);
    int flags = match_flags(compiler, call);
    uint8 subject = (uint8)dst, found = subject + 1, scratch = subject + 2;
    ListCell *cell;

    compile_as(compiler, linitial(call->arguments), subject, PS_BYTES);
    emit_constant(compiler, patterns ? (Const *)makeBoolConst(false, false) : NULL, found, PS_INT);
    foreach(cell, patterns) {
        const LikePattern *pattern = lfirst(cell);

        emit_constant(compiler,
                      makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(pattern->text),
                                false, false),
                      scratch, PS_BYTES);
        EMIT(compiler, call->function->opcode, scratch, .args = {subject, scratch},
             .imm = (flags & ~PS_NEGATED) | (pattern->exact ? 0 : PS_PREFILTER));
        emit_on_stack(compiler, PS_OP_OR, found, 0);
    }
    emit_integer(compiler, false, scratch);
    EMIT(compiler, PS_OP_CMP_INT, dst, .args = {found, scratch},
         .imm = flags & PS_NEGATED ? PS_EQ : PS_NE);
}
