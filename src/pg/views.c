/* The functions behind penstock.engine, penstock.devices, penstock.stats and penstock.progress. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "pg/budget.h"
#include "pg/channel.h"
#include "pg/module.h"
#include "pg/settings.h"
#include "pg/shared.h"

#define MAX_COLUMNS 16

typedef struct Row {
    Datum values[MAX_COLUMNS];
    bool nulls[MAX_COLUMNS];
    int count;
} Row;

static void add_number(Row *row, uint64 number, bool known)
{
    row->nulls[row->count] = !known;
    row->values[row->count++] = Int64GetDatum((int64)number);
}

static void add_text(Row *row, const char *text)
{
    row->nulls[row->count] = !text[0];
    row->values[row->count++] = CStringGetTextDatum(text);
}

static void begin_rows(FunctionCallInfo fcinfo)
{
    module_check();
    InitMaterializedSRF(fcinfo, 0);
}

static void put_row(FunctionCallInfo fcinfo, Row *row)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;

    if (row->count != result->setDesc->natts)
        elog(ERROR, "the pg_penstock library does not match its SQL definitions");
    tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

static uint64 gpu_memory_used(const struct ps_greeting *engine)
{
    uint64 bytes = 0;

    for (uint32 gpu = PS_DEVICE_GPU; gpu < engine->device_count; gpu++)
        bytes += engine->devices[gpu].memory_used;
    return bytes;
}

PG_FUNCTION_INFO_V1(penstock_engine_status);
Datum penstock_engine_status(PG_FUNCTION_ARGS)
{
    static const char *const state_names[] = {"starting", "running", "restarting", "stopped",
                                              "mismatched"};
    struct ps_greeting engine = {};
    Row row = {};

    begin_rows(fcinfo);

    EngineState state = shared_engine_state();
    bool running = state == ENGINE_RUNNING && channel_describe_engine(&engine);
    uint32 pid = pg_atomic_read_u32(&penstock_shared->engine_pid);

    add_number(&row, pid, pid != 0);
    add_text(&row, state_names[state == ENGINE_RUNNING && !running ? ENGINE_RESTARTING : state]);
    add_number(&row, pg_atomic_read_u32(&penstock_shared->engine_restarts), true);
    add_number(&row, engine.threads, running);
    add_number(&row, engine.connections, running);
    add_number(&row, engine.open_files, running);
    add_number(&row, engine.devices[PS_DEVICE_CPU].memory_used, running);
    add_number(&row, gpu_memory_used(&engine), running);

    BudgetUse budget = budget_use();
    add_number(&row, (uint64)budget.query_bytes, true);
    add_number(&row, (uint64)budget.idle_bytes, true);
    add_number(&row, budget.waits, true);
    add_number(&row, budget.refusals, true);
    put_row(fcinfo, &row);
    return 0;
}

PG_FUNCTION_INFO_V1(penstock_device_list);
Datum penstock_device_list(PG_FUNCTION_ARGS)
{
    struct ps_greeting engine;

    begin_rows(fcinfo);
    if (!channel_describe_engine(&engine))
        return 0;
    for (int device = 0; device < (int)engine.device_count; device++) {
        const struct ps_device_info *info = &engine.devices[device];
        bool usable = !info->problem[0];
        Row row = {};

        add_text(&row, device_label(device));
        add_text(&row, info->name);
        add_number(&row, usable, true);
        add_text(&row, info->problem);
        add_number(&row, info->memory_total, usable);
        add_number(&row, info->memory_used, usable);
        add_text(&row, info->address);
        put_row(fcinfo, &row);
    }
    return 0;
}

PG_FUNCTION_INFO_V1(penstock_counters);
Datum penstock_counters(PG_FUNCTION_ARGS)
{
    Row row = {};

    StaticAssertStmt(PUBLIC_COUNTERS <= MAX_COLUMNS, "a Row is too narrow");
    begin_rows(fcinfo);
    for (int i = 0; i < PUBLIC_COUNTERS; i++)
        add_number(&row, pg_atomic_read_u64(&penstock_shared->totals.of[i]), true);
    put_row(fcinfo, &row);
    return 0;
}

static void put_activity(FunctionCallInfo fcinfo, const Activity *activity)
{
    bool shown = has_privs_of_role(GetUserId(), activity->role) ||
                 has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
    bool is_counted = shown && activity->blocks_total != InvalidBlockNumber;
    const char *device = activity->uses_engine ? device_label(activity->device) : "none";
    Row row = {};

    add_number(&row, (uint64)activity->pid, true);
    add_number(&row, activity->database, true);
    add_number(&row, (uint64)activity->leader_pid, shown && activity->leader_pid != 0);
    add_number(&row, activity->table, shown);
    add_text(&row, !shown ? "" : activity->ticket ? "queued" : "scanning");
    add_text(&row, shown ? device : "");
    add_number(&row, activity->blocks_total, is_counted);
    add_number(&row, activity->blocks_done, is_counted);
    add_number(&row, (uint64)(activity->held[FOR_ARENA] + activity->held[FOR_TABLES]), shown);
    put_row(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(penstock_scan_list);
Datum penstock_scan_list(PG_FUNCTION_ARGS)
{
    int count;

    begin_rows(fcinfo);

    const Activity *activities = activity_copy_all(&count);
    for (int i = 0; i < count; i++)
        put_activity(fcinfo, &activities[i]);
    return 0;
}
