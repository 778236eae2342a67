/*
 * Whatever is not plain text becomes _ or %, which can only let more strings through. Syntax that
 * could change the meaning of the rest, such as options and lookarounds, ends the attempt.
 */
#include "pg/regex.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regex.h"

#define MAX_PATTERNS 16

typedef struct Reader {
    const char *at;
    bool ignore_case;
    bool failed;

    /* The pattern being made. */
    StringInfoData pattern;
    bool exact;
} Reader;

static void read_branch(Reader *reader);

static bool accept_text(Reader *reader, const char *text)
{
    bool found = strncmp(reader->at, text, strlen(text)) == 0;

    reader->at += found ? strlen(text) : 0;
    return found;
}

static bool next_is_one_of(const Reader *reader, const char *characters)
{
    return *reader->at && strchr(characters, *reader->at);
}

static void add_inexact(Reader *reader, const char *pattern)
{
    appendStringInfoString(&reader->pattern, pattern);
    reader->exact = false;
}

/* Replaces the pattern from an offset on. */
static void loosen(Reader *reader, int from)
{
    reader->pattern.len = from;
    add_inexact(reader, "%");
}

static void read_character(Reader *reader)
{
    int length = pg_encoding_mblen(GetDatabaseEncoding(), reader->at);

    if (reader->ignore_case && IS_HIGHBIT_SET(*reader->at)) {
        add_inexact(reader, "_");
    } else {
        if (next_is_one_of(reader, "%_\\"))
            appendStringInfoChar(&reader->pattern, '\\');
        appendBinaryStringInfo(&reader->pattern, reader->at, length);
    }
    reader->at += strnlen(reader->at, (Size)length);
}

static void read_escape(Reader *reader)
{
    if (next_is_one_of(reader, "dswDSWmMyYAZ")) {
        add_inexact(reader, next_is_one_of(reader, "dswDSW") ? "_" : "");
        reader->at++;
    } else if (next_is_one_of(reader, " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")) {
        read_character(reader);
    } else {
        reader->failed = true;
    }
}

static void read_bracket(Reader *reader)
{
    accept_text(reader, "^");
    accept_text(reader, "]");
    while (!reader->failed && !accept_text(reader, "]")) {
        if (accept_text(reader, "[:")) { /* a class, but [[:<:]] and [[:>:]] match no character */
            reader->at += strspn(reader->at, "abcdefghijklmnopqrstuvwxyz");
            reader->failed = !accept_text(reader, ":]");
        } else if (accept_text(reader, "[.") || accept_text(reader, "[=") ||
                   accept_text(reader, "\\c")) {
            reader->failed = true;
        } else {
            accept_text(reader, "\\");
            reader->failed = !*reader->at;
            reader->at += !reader->failed;
        }
    }
    add_inexact(reader, "_");
}

static void read_group(Reader *reader)
{
    int start = reader->pattern.len;

    check_stack_depth();
    accept_text(reader, "?:");
    read_branch(reader);
    while (!reader->failed && accept_text(reader, "|")) {
        read_branch(reader);
        loosen(reader, start);
    }
    reader->failed |= !accept_text(reader, ")");
}

static void read_atom(Reader *reader)
{
    if (next_is_one_of(reader, "*+?{"))
        reader->failed = true;
    else if (accept_text(reader, "("))
        read_group(reader);
    else if (accept_text(reader, "["))
        read_bracket(reader);
    else if (accept_text(reader, "\\"))
        read_escape(reader);
    else if (accept_text(reader, "^") || accept_text(reader, "$"))
        add_inexact(reader, "");
    else if (accept_text(reader, "."))
        appendStringInfoChar(&reader->pattern, '_');
    else
        read_character(reader);
}

/* `start` is where the pattern of the atom before it begins. */
static void read_quantifier(Reader *reader, int start)
{
    if (accept_text(reader, "*") || accept_text(reader, "?")) {
        loosen(reader, start);
    } else if (accept_text(reader, "+")) {
        add_inexact(reader, "%");
    } else if (accept_text(reader, "{")) {
        reader->failed |= !next_is_one_of(reader, "0123456789");
        reader->at += strspn(reader->at, "0123456789,");
        reader->failed |= !accept_text(reader, "}");
        loosen(reader, start);
    } else {
        return;
    }
    accept_text(reader, "?");
}

static bool at_final_anchor(const Reader *reader)
{
    return reader->at[0] == '$' && (reader->at[1] == '\0' || reader->at[1] == '|');
}

static void read_branch(Reader *reader)
{
    while (!reader->failed && *reader->at && !next_is_one_of(reader, "|)") &&
           !at_final_anchor(reader)) {
        int start = reader->pattern.len;

        if (accept_text(reader, ".*?") || accept_text(reader, ".*")) {
            appendStringInfoChar(&reader->pattern, '%');
        } else {
            read_atom(reader);
            read_quantifier(reader, start);
        }
    }
}

static LikePattern *read_alternative(Reader *reader)
{
    LikePattern *pattern = palloc(sizeof(LikePattern));

    initStringInfo(&reader->pattern);
    reader->exact = true;
    if (!accept_text(reader, "^"))
        appendStringInfoChar(&reader->pattern, '%');
    read_branch(reader);
    if (!accept_text(reader, "$"))
        appendStringInfoChar(&reader->pattern, '%');

    *pattern = (LikePattern){reader->pattern.data, reader->exact};
    reader->failed |= !pattern->exact && pattern->text[strspn(pattern->text, "%_")] == '\0';
    return pattern;
}

/* PostgreSQL must see a row to raise its error, so an invalid expression may not remove them all.
 */
static bool is_valid(const char *regex, bool ignore_case, Oid collation)
{
    pg_wchar *wide = palloc((strlen(regex) + 1) * sizeof(pg_wchar));
    int length = pg_mb2wchar_with_len(regex, wide, (int)strlen(regex));
    regex_t compiled;

    if (pg_regcomp(&compiled, wide, (size_t)length,
                   REG_ADVANCED | REG_NOSUB | (ignore_case ? REG_ICASE : 0), collation) != REG_OKAY)
        return false;
    pg_regfree(&compiled);
    return true;
}

List *regex_as_patterns(const char *regex, bool ignore_case, Oid collation)
{
    Reader reader = {.at = regex, .ignore_case = ignore_case};
    List *patterns = NIL;

    do
        patterns = lappend(patterns, read_alternative(&reader));
    while (!reader.failed && list_length(patterns) < MAX_PATTERNS && accept_text(&reader, "|"));
    return !reader.failed && !*reader.at && is_valid(regex, ignore_case, collation) ? patterns
                                                                                    : NIL;
}
