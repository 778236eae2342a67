#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "pg/settings.h"
#include "protocol/vitals.h"

Settings penstock_settings = {
    .mode = MODE_AUTO,
    .device = DEVICE_AUTO,
    .read_path = PS_READ_AUTO,
    .cache = true,
    .chunk_blocks = PS_CHUNK_PAGES,
    .query_kilobytes = 2 * 1024 * 1024,
    .total_query_megabytes = -1,
    .queue_timeout_ms = 30000,
    .engine_timeout_ms = 10000,
    .cache_megabytes = -1,
};

static const struct config_enum_entry modes[] = {
    {"auto", MODE_AUTO, false}, {"off", MODE_OFF, false},  {"force", MODE_FORCE, false},
    {"on", MODE_AUTO, true},    {"true", MODE_AUTO, true}, {"false", MODE_OFF, true},
    {NULL, 0, false},
};

/* These two are indexed by value. */
static const struct config_enum_entry devices[] = {
    {"cpu", PS_DEVICE_CPU, false},
    {"gpu", PS_DEVICE_GPU, false},
    {"auto", DEVICE_AUTO, false},
    {NULL, 0, false},
};

static const struct config_enum_entry read_paths[] = {
    {"auto", PS_READ_AUTO, false},
    {"p2p", PS_READ_P2P, false},
    {"direct", PS_READ_DIRECT, false},
    {"page_cache", PS_READ_PAGE_CACHE, false},
    {NULL, 0, false},
};

const char *device_name(int device)
{
    return devices[device].name;
}

const char *device_label(int number)
{
    return number <= PS_DEVICE_GPU ? device_name(number) : psprintf("gpu%d", number);
}

const char *read_path_name(int read_path)
{
    return read_paths[read_path].name;
}

static void define_enum(const char *name, const char *description, int *value,
                        const struct config_enum_entry *options)
{
    DefineCustomEnumVariable(name, description, NULL, value, *value, options, PGC_USERSET,
                             GUC_EXPLAIN, NULL, NULL, NULL);
}

/* Only the engine can check these values, and it serves on the CPU whatever they are. */
static void define_routing(Settings *settings)
{
    DefineCustomStringVariable("penstock.gpus", "Lists the GPUs that may be used, by PCI address.",
                               NULL, &settings->gpus, "all", PGC_POSTMASTER, GUC_SUPERUSER_ONLY,
                               NULL, NULL, NULL);
    DefineCustomBoolVariable("penstock.same_socket",
                             "Uses only GPUs that share a socket with a table's drives.", NULL,
                             &settings->same_socket, false, PGC_POSTMASTER, 0, NULL, NULL, NULL);
    DefineCustomStringVariable(
        "penstock.measurements", "Names a file from \"penstock bandwidth --save\" to route by.",
        NULL, &settings->measurements, "", PGC_POSTMASTER, GUC_SUPERUSER_ONLY, NULL, NULL, NULL);
}

static void define_safeguards(Settings *settings)
{
    DefineCustomIntVariable(
        "penstock.total_query_memory", "Sets the memory for all queries together, on each device.",
        "-1 means a quarter of the device's memory.", &settings->total_query_megabytes,
        settings->total_query_megabytes, -1, INT_MAX, PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
    DefineCustomIntVariable("penstock.queue_timeout",
                            "Sets how long a plan node waits for memory before PostgreSQL runs it.",
                            "0 means that it does not wait.", &settings->queue_timeout_ms,
                            settings->queue_timeout_ms, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL,
                            NULL, NULL);
    DefineCustomIntVariable(
        "penstock.engine_timeout", "Sets how long the engine may hang before it is restarted.",
        "0 means for ever.", &settings->engine_timeout_ms, settings->engine_timeout_ms, 0, INT_MAX,
        PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
}

void settings_define(void)
{
    Settings *settings = &penstock_settings;

    define_enum("penstock.mode", "Offloads scans when that is cheaper, never, or always.",
                &settings->mode, modes);
    define_enum("penstock.device", "Selects the device that filters pages.", &settings->device,
                devices);
    define_enum("penstock.read_path", "Selects how the engine reads table files.",
                &settings->read_path, read_paths);
    DefineCustomIntVariable("penstock.chunk_size",
                            "Sets the most table data in one request to the engine.", NULL,
                            &settings->chunk_blocks, settings->chunk_blocks, 1, PS_CHUNK_PAGES,
                            PGC_USERSET, GUC_UNIT_BLOCKS | GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomIntVariable("penstock.query_memory",
                            "Sets the device memory for one plan node's joins, groups and rows.",
                            NULL, &settings->query_kilobytes, settings->query_kilobytes, 64,
                            MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL,
                            NULL);
    DefineCustomBoolVariable("penstock.cache", "Uses and fills the resident cache.", NULL,
                             &settings->cache, settings->cache, PGC_USERSET, GUC_EXPLAIN, NULL,
                             NULL, NULL);
    DefineCustomIntVariable("penstock.cache_size", "Sets the resident cache's size on each device.",
                            "-1 means half of a GPU's memory, and an eighth of RAM.",
                            &settings->cache_megabytes, settings->cache_megabytes, -1, INT_MAX,
                            PGC_POSTMASTER, GUC_UNIT_MB, NULL, NULL, NULL);
    DefineCustomIntVariable("penstock.engine_threads",
                            "Sets the number of threads that read and filter, for all sessions.",
                            "0 means one for each CPU that the server may use, up to 16 a GPU.",
                            &settings->engine_threads, 0, 0, PS_MAX_WORKERS, PGC_POSTMASTER, 0,
                            NULL, NULL, NULL);
    define_safeguards(settings);
    define_routing(settings);
    MarkGUCPrefixReserved("penstock");
}
