/*
 * penstock-engine VERSION SOCKET THREADS CACHE_MEGABYTES GPUS SAME_SOCKET MEASUREMENTS
 *
 * The server's background worker starts this. It is a program of its own, with none of
 * PostgreSQL's memory, so that a fault in a GPU driver cannot restart the cluster.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/cache.h"
#include "engine/host.h"
#include "engine/pulse.h"
#include "engine/routing.h"
#include "engine/server.h"
#include "engine/tables.h"
#include "engine/worker.h"
#include "storage/mapping.h"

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

/* When RAM runs out, Linux should kill the engine: a backend's death restarts the whole server. */
static void volunteer_for_the_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd < 0 || dprintf(fd, "1000") < 0)
        host_log("could not raise oom_score_adj: %m");
    close(fd);
}

static void leave_the_server_behind(void)
{
    struct rlimit files;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pulse_start();
    closefrom(STDERR_FILENO + 1);
    volunteer_for_the_oom_killer();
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
    struct ps_greeting engine = {};
    struct ps_device_info *cpu = &engine.devices[PS_DEVICE_CPU];

    if (argc > 2 && strcmp(argv[1], ps_version()) != 0) {
        host_log("this is version %s, but the server has loaded pg_penstock %s", ps_version(),
                 argv[1]);
        return PS_EXIT_OTHER_VERSION;
    }
    if (argc != 8) {
        fprintf(stderr, "penstock-engine is started by PostgreSQL: add pg_penstock to "
                        "shared_preload_libraries.\n");
        return 2;
    }
    leave_the_server_behind();

    struct devices devices = devices_open(argv[5], &engine);

    engine.threads = count_threads((unsigned)strtoul(argv[3], NULL, 10), devices.opened);
    snprintf(cpu->name, sizeof(cpu->name), "%u thread%s", engine.threads,
             engine.threads == 1 ? "" : "s");
    cpu->memory_total = host_memory_bytes();

    errno = -mappings_start_keeping(cpu->memory_total);
    if (errno)
        host_fail("could not start a thread: %m");
    workers_start(&devices, &engine);
    routing_start(&devices, argv[6][0] == '1', argv[7], &engine);
    tables_start();
    start_cache(&engine, strtol(argv[4], NULL, 10));
    log_devices(&engine);

    server_run(argv[2], &engine);
    unlink(argv[2]);
    return 0;
}
