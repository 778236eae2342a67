/* The functions behind penstock.engine, penstock.devices and penstock.stats. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "pg/channel.h"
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
    shared_require_preload();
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
    static const char *const state_names[] = {"starting", "running", "restarting", "stopped"};
    struct ps_greeting engine = {0};
    Row row = {0};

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
        Row row = {0};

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
    Row row = {0};

    StaticAssertStmt(PUBLIC_COUNTERS <= MAX_COLUMNS, "a Row is too narrow");
    begin_rows(fcinfo);
    for (int i = 0; i < PUBLIC_COUNTERS; i++)
        add_number(&row, pg_atomic_read_u64(&penstock_shared->totals.of[i]), true);
    put_row(fcinfo, &row);
    return 0;
}
