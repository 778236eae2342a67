/* Intervals, and the functions that take the name of a field or of a time zone. */
#include "pg/compiler.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/lookups.h"

#define NO_FIELD (-1)

void compile_span(Compiler *compiler, Expr *interval, int dst)
{
    if (is_call_of(interval, PS_OP_TIME_DIFF)) {
        Call call = call_in(interval);

        compile_plain_call(compiler, &call, dst);
    } else {
        compile_as(compiler, interval, dst, PS_BYTES);
        emit_on_stack(compiler, PS_OP_INTERVAL_SPAN, dst, 0);
    }
}

static char *lower_case(const char *name)
{
    return downcase_truncate_identifier(name, (int)strlen(name), false);
}

/* PostgreSQL's own tables read the name, so that every spelling means what it does there. */
static int field_named(const char *name, bool to_extract)
{
    static const int units[] = {
        [PS_MICROSECOND] = DTK_MICROSEC,
        [PS_MILLISECOND] = DTK_MILLISEC,
        [PS_SECOND] = DTK_SECOND,
        [PS_MINUTE] = DTK_MINUTE,
        [PS_HOUR] = DTK_HOUR,
        [PS_DAY] = DTK_DAY,
        [PS_WEEK] = DTK_WEEK,
        [PS_MONTH] = DTK_MONTH,
        [PS_QUARTER] = DTK_QUARTER,
        [PS_YEAR] = DTK_YEAR,
        [PS_DECADE] = DTK_DECADE,
        [PS_CENTURY] = DTK_CENTURY,
        [PS_MILLENNIUM] = DTK_MILLENNIUM,
        [PS_ISO_YEAR] = DTK_ISOYEAR,
        [PS_DAY_OF_WEEK] = DTK_DOW,
        [PS_ISO_DAY_OF_WEEK] = DTK_ISODOW,
        [PS_DAY_OF_YEAR] = DTK_DOY,
    };
    int unit;
    int kind = DecodeUnits(0, lower_case(name), &unit);

    if (kind == UNKNOWN_FIELD && to_extract)
        kind = DecodeSpecial(0, lower_case(name), &unit);
    if (kind == RESERV && unit == DTK_EPOCH && to_extract)
        return PS_EPOCH;
    for (int field = 0; kind == UNITS && field < (int)lengthof(units); field++)
        if (units[field] == unit && (to_extract || field <= PS_MILLENNIUM))
            return field;
    return NO_FIELD;
}

static bool type_has_field(Oid type, int field)
{
    switch (type) {
    case DATEOID:
        return field >= PS_DAY;
    case TIMEOID:
        return field < PS_DAY || field == PS_EPOCH;
    case INTERVALOID:
        return field == PS_EPOCH;
    default:
        return true;
    }
}

static Oid moment_type(const Call *call)
{
    return getBaseType(exprType(lsecond(call->arguments)));
}

static int field_argument(Compiler *compiler, const Call *call, bool to_extract)
{
    const Const *name = linitial(call->arguments);

    if (!IsA(name, Const) || name->constisnull) {
        refuse(compiler, "a field of a date or time is offloaded only if its name is a literal");
        return NO_FIELD;
    }

    int field = field_named(TextDatumGetCString(name->constvalue), to_extract);
    if (field == NO_FIELD || !type_has_field(moment_type(call), field))
        refuse(compiler, "field \"%s\" of %s is not offloaded",
               TextDatumGetCString(name->constvalue), format_type_be(moment_type(call)));
    return field;
}

/* NULL if it is no zone, or an abbreviation whose meaning has changed over the years. */
static pg_tz *zone_named(const char *name)
{
    int offset;

    if (strlen(name) >= NAMEDATALEN)
        return NULL;

    int kind = compat_zone_abbreviation(lower_case(name), &offset);
    if (kind == TZ || kind == DTZ)
        return pg_tzset_offset(-offset);

    pg_tz *zone = kind == UNKNOWN_FIELD ? pg_tzset(name) : NULL;
    return zone && pg_tz_acceptable(zone) ? zone : NULL;
}

static void compile_zone(Compiler *compiler, Expr *name, int dst)
{
    if (!IsA(name, Const) || ((Const *)name)->constisnull) {
        refuse(compiler, "a time zone is offloaded only if its name is a literal");
        return;
    }

    const char *spelling = TextDatumGetCString(((Const *)name)->constvalue);
    const pg_tz *zone = zone_named(spelling);

    if (zone)
        emit_constant(compiler, lookup_zone(zone), dst, PS_BYTES);
    else
        refuse(compiler, "time zone \"%s\" is not offloaded", spelling);
}

void compile_extract(Compiler *compiler, const Call *call, int dst)
{
    Expr *moment = lsecond(call->arguments);
    Oid type = moment_type(call);
    int field = field_argument(compiler, call, true);

    /* A stored interval's epoch counts a year as more than twelve months, and so is not its span.
     */
    if (type == INTERVALOID && !is_call_of(moment, PS_OP_TIME_DIFF))
        refuse(compiler, "of intervals, only the epoch of a difference is offloaded");
    if (type == TIMESTAMPTZOID && field == PS_EPOCH)
        compile_as(compiler, moment, dst, PS_INT);
    else
        compile_argument(compiler, call, 1, dst, PS_INT);
    EMIT(compiler, call->function->opcode, dst, .args = {(uint8)dst},
         .imm = type == DATEOID && field == PS_EPOCH ? PS_WHOLE_EPOCH : field,
         .count = type == TIMEOID || type == INTERVALOID);
}

void compile_date_trunc(Compiler *compiler, const Call *call, int dst)
{
    int field = field_argument(compiler, call, false);

    compile_as(compiler, lsecond(call->arguments), dst, PS_INT);
    if (list_length(call->arguments) > 2)
        compile_zone(compiler, lthird(call->arguments), dst + 1);
    else if (call->function->opcode == PS_OP_DATE_TRUNC_ZONED)
        emit_constant(compiler, lookup_zone(session_timezone), dst + 1, PS_BYTES);
    emit_on_stack(compiler, call->function->opcode, dst, field);
}

void compile_at_time_zone(Compiler *compiler, const Call *call, int dst)
{
    compile_as(compiler, lsecond(call->arguments), dst, PS_INT);
    compile_zone(compiler, linitial(call->arguments), dst + 1);
    emit_on_stack(compiler, call->function->opcode, dst, 0);
}
