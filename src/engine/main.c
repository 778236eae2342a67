/*
 * penstock-engine SOCKET THREADS CACHE_MEGABYTES
 *
 * The server's background worker starts this. It is a program of its own, with none of
 * PostgreSQL's memory, so that a fault in a GPU driver cannot restart the cluster.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/cache.h"
#include "engine/host.h"
#include "engine/server.h"
#include "engine/tables.h"
#include "engine/worker.h"

/* Past this, more threads mostly contend for memory bandwidth. */
#define MAX_DEFAULT_THREADS 16

/* The cache's default share of each device's memory. */
static const unsigned cache_shares[PS_DEVICE_COUNT] = {[PS_DEVICE_CPU] = 8, [PS_DEVICE_GPU] = 2};

static void start_cache(const struct ps_greeting *engine, long megabytes)
{
    uint64_t budgets[PS_DEVICE_COUNT];

    for (int device = 0; device < PS_DEVICE_COUNT; device++)
        budgets[device] = megabytes >= 0
                              ? (uint64_t)megabytes << 20
                              : engine->devices[device].memory_total / cache_shares[device];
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

int main(int argc, char **argv)
{
    struct ps_greeting engine = {.version = PS_PROTOCOL_VERSION};
    struct ps_device_info *cpu = &engine.devices[PS_DEVICE_CPU];
    struct ps_device_info *gpu = &engine.devices[PS_DEVICE_GPU];

    if (argc != 4) {
        fprintf(stderr, "penstock-engine is started by PostgreSQL: add pg_penstock to "
                        "shared_preload_libraries.\n");
        return 2;
    }
    leave_the_server_behind();

    engine.threads = (uint32_t)strtoul(argv[2], NULL, 10);
    if (engine.threads == 0)
        engine.threads = host_cpus() < MAX_DEFAULT_THREADS ? host_cpus() : MAX_DEFAULT_THREADS;
    snprintf(cpu->name, sizeof(cpu->name), "%u thread%s", engine.threads,
             engine.threads == 1 ? "" : "s");
    cpu->memory_total = host_memory_bytes();

    workers_start(engine.threads, gpu);
    tables_start();
    start_cache(&engine, strtol(argv[3], NULL, 10));
    if (gpu->problem[0])
        host_log("using %s and no GPU (%s)", cpu->name, gpu->problem);
    else
        host_log("using %s and %s", cpu->name, gpu->name);

    server_run(argv[1], &engine);
    unlink(argv[1]);
    return 0;
}
