#include "pg/residency.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "pg/compile.h"
#include "pg/module.h"
#include "pg/settings.h"
#include "pg/shared.h"
#include "pg/stream.h"

#define PREWARM_COLUMNS 16 /* in one pass over the table */

/* Calls `visit` for each entry of a file, or of all if its number is 0. */
static void list_entries(Link *link, const struct ps_file *file,
                         void (*visit)(const struct ps_cache_entry *, void *), void *context)
{
    struct ps_request request = {.type = PS_REQUEST_LIST, .cache.file = *file};
    struct ps_reply reply = {.entries = PS_CACHE_ENTRIES_AT_ONCE};

    while (reply.entries == PS_CACHE_ENTRIES_AT_ONCE && link_call(link, &request, &reply)) {
        for (uint32 i = 0; i < reply.entries; i++)
            visit(&link_slot(link, request.slot)->entries[i], context);
        request.first_block += reply.entries;
    }
}

typedef struct Census {
    uint8 device;
    uint64 blocks[PS_MAX_ATTRIBUTES + 1];
} Census;

static void count_blocks(const struct ps_cache_entry *entry, void *context)
{
    Census *census = context;

    if (entry->device == census->device)
        census->blocks[entry->attribute] += entry->blocks;
}

BlockNumber residency_of_columns(Oid table, const Bitmapset *columns)
{
    Relation relation = table_open(table, NoLock);
    Link *link = shared_engine_state() == ENGINE_RUNNING ? link_try_open(relation) : NULL;

    if (!link) {
        table_close(relation, NoLock);
        return 0;
    }

    Census *census = palloc0(sizeof(Census));
    struct ps_file file;

    census->device = link->number;
    pieces_name_file(relation, &file);
    table_close(relation, NoLock);
    list_entries(link, &file, count_blocks, census);
    link_close(link);

    uint64 fewest = census->blocks[0];
    for (int i = -FirstLowInvalidHeapAttributeNumber; (i = bms_next_member(columns, i)) >= 0;)
        fewest = Min(fewest, census->blocks[i + FirstLowInvalidHeapAttributeNumber]);
    pfree(census);
    return (BlockNumber)Min(fewest, MaxBlockNumber);
}

static void put_entry(const struct ps_cache_entry *entry, void *context)
{
    ReturnSetInfo *result = context;
    Datum values[] = {ObjectIdGetDatum(entry->database),
                      ObjectIdGetDatum(entry->tablespace),
                      ObjectIdGetDatum(entry->number),
                      Int32GetDatum(entry->attribute),
                      CStringGetTextDatum(device_label(entry->device)),
                      Int64GetDatum(entry->blocks),
                      Int64GetDatum(entry->summarized_blocks),
                      UInt64GetDatum(entry->bytes)};
    bool nulls[lengthof(values)] = {false};

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(penstock_cache_entries);
Datum penstock_cache_entries(PG_FUNCTION_ARGS)
{
    struct ps_file all = {};

    module_check();
    InitMaterializedSRF(fcinfo, 0);

    Link *link = link_try_open(NULL);
    if (link) {
        list_entries(link, &all, put_entry, fcinfo->resultinfo);
        link_close(link);
    }
    return 0;
}

List *tables_under(Oid table)
{
    char kind = get_rel_relkind(table);

    if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW && kind != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                kind ? errmsg("\"%s\" is not a table or materialized view", get_rel_name(table))
                     : errmsg("relation with OID %u does not exist", table));
    LockRelationOid(table, AccessShareLock);
    return find_all_inheritors(table, AccessShareLock, NULL);
}

static bool is_cacheable(Relation relation)
{
    return RELKIND_HAS_STORAGE(relation->rd_rel->relkind) &&
           relation->rd_tableam == GetHeapamTableAmRoutine() && RelationIsPermanent(relation);
}

PG_FUNCTION_INFO_V1(penstock_evict);
Datum penstock_evict(PG_FUNCTION_ARGS)
{
    Oid table = PG_GETARG_OID(0);
    struct ps_request request = {.type = PS_REQUEST_EVICT};
    struct ps_reply reply;
    ListCell *cell;

    module_check();
    if (get_rel_relkind(table) && !compat_owns_relation(table))
        aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(table)),
                       get_rel_name(table));

    List *tables = tables_under(table);
    Link *link = link_try_open(NULL);

    foreach(cell, link ? tables : NIL) {
        Relation relation = table_open(lfirst_oid(cell), NoLock);

        if (is_cacheable(relation)) {
            pieces_name_file(relation, &request.cache.file);
            link_call(link, &request, &reply);
        }
        table_close(relation, NoLock);
    }
    if (link)
        link_close(link);
    PG_RETURN_VOID();
}

/* Loads each column in the class that queries mostly use, and keeps no row. */
static struct ps_program *loading_program(Relation relation, List *names, int first)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    Builder builder;

    builder_init(&builder);
    for (int i = first; i < Min(first + PREWARM_COLUMNS, list_length(names)); i++) {
        AttrNumber number = get_attnum(RelationGetRelid(relation), list_nth(names, i));
        Form_pg_attribute attribute = TupleDescAttr(descriptor, number - 1);
        Var *column = makeVar(1, number, attribute->atttypid, attribute->atttypmod, InvalidOid, 0);

        builder_add_instruction(
            &builder,
            (struct ps_instruction){.opcode = PS_OP_COLUMN,
                                    .imm = number - 1,
                                    .count = compile_fixed_scale(column) >= 0
                                                 ? PS_DECIMAL
                                                 : compile_column_class(column->vartype)});
    }
    compile_filter(&builder, (Expr *)makeBoolConst(false, false), NULL);
    return builder_finish(&builder, descriptor, NULL);
}

static void prewarm_table(Link *link, Relation relation, List *names)
{
    Heap heap = {.relation = relation, .snapshot = GetActiveSnapshot()};
    Counters counters = {{0}};
    pg_atomic_uint32 next_block;
    StreamPage page;

    heap_start(&heap, RelationGetNumberOfBlocks(relation));

    Source source = {.heap = &heap,
                     .link = link,
                     .counters = &counters,
                     .next_block = &next_block,
                     .end_block = heap.block_count};
    Stream *stream = stream_begin(&source);

    source.uses_cache = true;
    for (int first = 0; source.visibility && first < list_length(names); first += PREWARM_COLUMNS) {
        link_set_program(link, loading_program(relation, names, first));
        link_report_scan(link, relation, heap.block_count, &counters);
        pg_atomic_init_u32(&next_block, 0);
        while (stream_next(stream, &page))
            CHECK_FOR_INTERRUPTS();
    }
    stream_end(stream);
}

static List *all_columns(Oid table)
{
    Relation relation = table_open(table, NoLock);
    List *names = NIL;

    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
        if (!TupleDescAttr(RelationGetDescr(relation), i)->attisdropped)
            names = lappend(
                names, pstrdup(NameStr(TupleDescAttr(RelationGetDescr(relation), i)->attname)));
    table_close(relation, NoLock);
    return names;
}

static List *named_columns(ArrayType *array)
{
    ArrayIterator iterator = array_create_iterator(array, 0, NULL);
    List *names = NIL;
    Datum name;
    bool is_null;

    while (array_iterate(iterator, &name, &is_null)) {
        if (is_null)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("a column name is null"));
        names = lappend(names, pstrdup(NameStr(*DatumGetName(name))));
    }
    return names;
}

/* A name that no column has exactly is folded to lower case, as in a query. */
static void check_columns(Oid table, List *names)
{
    bool may_read_all = pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
    ListCell *cell;

    if (!may_read_all && !names)
        aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(table)),
                       get_rel_name(table));
    foreach(cell, names) {
        char *name = lfirst(cell);

        if (get_attnum(table, name) <= 0)
            lfirst(cell) = downcase_identifier(name, (int)strlen(name), false, false);

        AttrNumber number = get_attnum(table, lfirst(cell));
        if (number <= 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\" of relation \"%s\" does not exist", name,
                           get_rel_name(table)));
        if (!may_read_all &&
            pg_attribute_aclcheck(table, number, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
            aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(table)),
                           get_rel_name(table));
    }
}

PG_FUNCTION_INFO_V1(penstock_prewarm);
Datum penstock_prewarm(PG_FUNCTION_ARGS)
{
    ListCell *cell;

    module_check();
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    Oid table = PG_GETARG_OID(0);
    List *tables = tables_under(table);
    List *names = PG_ARGISNULL(1) ? all_columns(table) : named_columns(PG_GETARG_ARRAYTYPE_P(1));
    int64 resident = 0;

    check_columns(table, names);
    foreach(cell, tables) {
        Relation relation = table_open(lfirst_oid(cell), NoLock);
        Bitmapset *columns = NULL;
        ListCell *name;

        if (is_cacheable(relation)) {
            Link *link = link_open(relation);

            prewarm_table(link, relation, names);
            link_close(link);
            foreach(name, names)
                columns = bms_add_member(columns, get_attnum(lfirst_oid(cell), lfirst(name)) -
                                                      FirstLowInvalidHeapAttributeNumber);

            BlockNumber blocks = RelationGetNumberOfBlocks(relation);
            BlockNumber cached = residency_of_columns(lfirst_oid(cell), columns);
            resident += Min(cached, blocks);
        }
        table_close(relation, NoLock);
    }
    PG_RETURN_INT64(resident);
}
