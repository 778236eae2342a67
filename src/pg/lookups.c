#include "pg/lookups.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "protocol/operators.h"
#include "protocol/table.h"

/* 1900 and 2100, in seconds from 1970. */
#define ZONE_START INT64CONST(-2208988800)
#define ZONE_END INT64CONST(4102444800)

#define SMALL_SET_SLOTS 2048

static const Const *bytea_constant(const void *bytes, Size length)
{
    return makeConst(BYTEAOID, -1, InvalidOid, -1,
                     PointerGetDatum(cstring_to_text_with_len(bytes, (int)length)), false, false);
}

static void add_step(StringInfo steps, int64 from, int64 value)
{
    struct ps_step step = {from, value};

    appendBinaryStringInfo(steps, (char *)&step, sizeof(step));
}

static void add_changes(StringInfo steps, const pg_tz *zone)
{
    for (pg_time_t at = ZONE_START; at < ZONE_END;) {
        long before, after;
        int before_is_summer, after_is_summer;
        pg_time_t change;
        int found = pg_next_dst_boundary(&at, &before, &before_is_summer, &change, &after,
                                         &after_is_summer, zone);
        const struct pg_tm *local = pg_localtime(&at, zone);

        /* PostgreSQL converts one way with each of these, and one table must serve for both. */
        if (found < 0 || !local || local->tm_gmtoff != before || (found && change <= at))
            return;
        if (at == ZONE_START)
            add_step(steps, time_t_to_timestamptz(at), before * USECS_PER_SEC);
        at = found ? change : ZONE_END;
        add_step(steps, time_t_to_timestamptz(at), (found ? after : before) * USECS_PER_SEC);
    }
}

const Const *lookup_zone(const pg_tz *zone)
{
    StringInfoData steps;
    long offset;

    initStringInfo(&steps);
    if (pg_get_timezone_offset(zone, &offset)) {
        add_step(&steps, MIN_TIMESTAMP, offset * USECS_PER_SEC);
        add_step(&steps, END_TIMESTAMP, offset * USECS_PER_SEC);
    } else {
        add_changes(&steps, zone);
    }
    return bytea_constant(steps.data, (Size)steps.len);
}

static int compare_steps(const void *left, const void *right)
{
    int64 a = ((const struct ps_step *)left)->from;
    int64 b = ((const struct ps_step *)right)->from;

    return (a > b) - (a < b);
}

const Const *lookup_enum(Oid type)
{
    CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(getBaseType(type)));
    StringInfoData steps;

    initStringInfo(&steps);
    for (int i = 0; i < labels->n_members; i++) {
        Form_pg_enum label = (Form_pg_enum)GETSTRUCT(&labels->members[i]->tuple);
        double order = label->enumsortorder;
        int64 bits;

        memcpy(&bits, &order, sizeof(bits));
        add_step(&steps, label->oid, PS_FLOAT_KEY(bits));
    }
    qsort(steps.data, (Size)labels->n_members, sizeof(struct ps_step), compare_steps);
    ReleaseSysCacheList(labels);
    add_step(&steps, PG_INT64_MAX, 0);
    return bytea_constant(steps.data, (Size)steps.len);
}

/* Nearly half stay empty, which ends a search soon; of a small set, nearly all. */
static uint32 slots_for(const List *members)
{
    uint32 count = (uint32)list_length(members);

    return Max(count * 15 / 8, Min(count * 16, SMALL_SET_SLOTS)) + 1;
}

static int64 word_of(const Const *value)
{
    return value->constlen == 1   ? DatumGetUInt8(value->constvalue)
           : value->constlen == 2 ? DatumGetInt16(value->constvalue)
           : value->constlen == 4 ? DatumGetInt32(value->constvalue)
                                  : DatumGetInt64(value->constvalue);
}

const Const *lookup_plain(const Const *value)
{
    if (!value || value->constisnull)
        return value;
    if (value->constlen == 1)
        return makeConst(INT8OID, -1, InvalidOid, 8, Int64GetDatum(word_of(value)), false, true);
    if (value->constlen > 0 && !value->constbyval)
        return bytea_constant(DatumGetPointer(value->constvalue), (Size)value->constlen);
    return value;
}

const Const *lookup_integers(List *members)
{
    uint32 slot_count = slots_for(members);
    int64 *set = palloc((1 + slot_count) * sizeof(int64));
    int64 *slots = set + 1;
    int64 empty = word_of(linitial(members));
    ListCell *cell;

    for (uint32 i = 0; i <= slot_count; i++)
        set[i] = empty;
    foreach(cell, members) {
        int64 member = word_of(lfirst(cell));
        uint32 slot = PS_HASH_SLOT(member, slot_count);

        while (slots[slot] != empty && slots[slot] != member)
            slot = (slot + 1) % slot_count;
        slots[slot] = member;
    }
    return bytea_constant(set, (1 + slot_count) * sizeof(int64));
}

/* Slot -1 is the number of slots. */
static uint32 *string_slot(StringInfo set, int64 slot)
{
    return (uint32 *)set->data + 1 + slot;
}

static void add_string(StringInfo set, const char *bytes, uint32 length)
{
    uint32 slot_count = *string_slot(set, -1);
    uint64 hash = 0;

    for (uint32 i = 0; i < length; i++)
        hash = PS_HASH_BYTE(hash, bytes[i]);

    uint32 slot = PS_HASH_SLOT(hash, slot_count);
    for (uint32 at; (at = *string_slot(set, slot)) != 0; slot = (slot + 1) % slot_count)
        if (memcmp(set->data + at, &length, sizeof(length)) == 0 &&
            memcmp(set->data + at + sizeof(length), bytes, length) == 0)
            return;
    *string_slot(set, slot) = (uint32)set->len;
    appendBinaryStringInfo(set, (char *)&length, sizeof(length));
    appendBinaryStringInfo(set, bytes, (int)length);
}

const Const *lookup_strings(List *members, bool unpadded)
{
    StringInfoData set;
    ListCell *cell;

    initStringInfo(&set);
    appendStringInfoSpaces(&set, (int)((1 + slots_for(members)) * sizeof(uint32)));
    memset(set.data, 0, (Size)set.len);
    *string_slot(&set, -1) = slots_for(members);
    foreach(cell, members) {
        struct varlena *stored = PG_DETOAST_DATUM_PACKED(lfirst_node(Const, cell)->constvalue);
        char *bytes = VARDATA_ANY(stored);
        int length = (int)VARSIZE_ANY_EXHDR(stored);

        add_string(&set, bytes, (uint32)(unpadded ? bpchartruelen(bytes, length) : length));
    }
    return bytea_constant(set.data, (Size)set.len);
}
