/*
 * penstock-engine SOCKET THREADS CACHE_MEGABYTES GPUS SAME_SOCKET MEASUREMENTS
 *
 * The server's background worker starts this. It is a program of its own, with none of
 * PostgreSQL's memory, so that a fault in a GPU driver cannot restart the cluster.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/cache.h"
#include "engine/host.h"
#include "engine/routing.h"
#include "engine/server.h"
#include "engine/tables.h"
#include "engine/worker.h"

/* Past this many for a GPU, more threads mostly contend for memory bandwidth. */
#define MAX_DEFAULT_THREADS 16

/* The cache's default share of each device's memory. */
static const unsigned cache_shares[PS_DEVICE_COUNT] = {[PS_DEVICE_CPU] = 8, [PS_DEVICE_GPU] = 2};

static void start_cache(const struct ps_greeting *engine, long megabytes)
{
    uint64_t budgets[PS_MAX_DEVICES];

    for (unsigned device = 0; device < PS_MAX_DEVICES; device++)
        budgets[device] = megabytes >= 0 ? (uint64_t)megabytes << 20
                                         : engine->devices[device].memory_total /
                                               cache_shares[MIN(device, PS_DEVICE_GPU)];
    cache_start(budgets);
}

static void leave_the_server_behind(void)
{
    struct rlimit files;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(STDERR_FILENO + 1);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Each GPU needs one of its own. */
static unsigned count_threads(unsigned wanted, unsigned gpus)
{
    return MAX(wanted ? wanted : MIN(host_cpus(), MAX_DEFAULT_THREADS * MAX(gpus, 1)), gpus);
}

static void log_devices(const struct ps_greeting *engine)
{
    const char *threads = engine->devices[PS_DEVICE_CPU].name;
    struct phrase usable = {""};
    struct phrase problems = {""};

    for (unsigned device = PS_DEVICE_GPU; device < engine->device_count; device++) {
        const struct ps_device_info *gpu = &engine->devices[device];

        if (gpu->problem[0])
            phrase_join(&problems, "; ", gpu->problem);
        else
            phrase_join(&usable, ", ", gpu->name);
    }
    if (!usable.text[0])
        host_log("using %s and no GPU (%s)", threads, problems.text);
    else if (problems.text[0])
        host_log("using %s and %s, but not every GPU (%s)", threads, usable.text, problems.text);
    else
        host_log("using %s and %s", threads, usable.text);
}

int main(int argc, char **argv)
{
    struct ps_greeting engine = {.version = PS_PROTOCOL_VERSION};
    struct ps_device_info *cpu = &engine.devices[PS_DEVICE_CPU];

    if (argc != 7) {
        fprintf(stderr, "penstock-engine is started by PostgreSQL: add pg_penstock to "
                        "shared_preload_libraries.\n");
        return 2;
    }
    leave_the_server_behind();

    struct devices devices = devices_open(argv[4], &engine);

    engine.threads = count_threads((unsigned)strtoul(argv[2], NULL, 10), devices.opened);
    snprintf(cpu->name, sizeof(cpu->name), "%u thread%s", engine.threads,
             engine.threads == 1 ? "" : "s");
    cpu->memory_total = host_memory_bytes();

    workers_start(&devices, &engine);
    routing_start(&devices, argv[5][0] == '1', argv[6], &engine);
    tables_start();
    start_cache(&engine, strtol(argv[3], NULL, 10));
    log_devices(&engine);

    server_run(argv[1], &engine);
    unlink(argv[1]);
    return 0;
}
