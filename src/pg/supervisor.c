#include "pg/supervisor.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/module.h"
#include "pg/settings.h"
#include "pg/shared.h"
#include "pg/watchdog.h"

#define FIRST_BACK_OFF_MS 100L
#define LONGEST_BACK_OFF_MS 30000L
#define HEALTHY_RUN_MS 60000 /* an engine that lasts this long resets the back-off */
#define EXIT_GRACE_MS 10000L
#define DEATH_GRACE_MS 5000L
#define DEATH_POLL_MS 5L

typedef struct Engine {
    pid_t pid;
    int lifeline; /* its standard input: it exits when this closes */
    int log;      /* its standard output */
    struct ps_vitals *vitals;
    bool is_ready;
} Engine;

static List *left_behind; /* killed engines that have not died */

/* In a process group of its own, so that signals meant for server processes miss it. */
static int spawn(pid_t *pid, char *path, int input, int output, int vitals)
{
    char socket[] = ENGINE_SOCKET;
    char threads[16];
    char cache_size[16];
    char same_socket[] = {penstock_settings.same_socket ? '1' : '0', '\0'};
    char *arguments[] = {
        path,       unconstify(char *, ps_version()), socket,      threads,
        cache_size, penstock_settings.gpus,           same_socket, penstock_settings.measurements,
        NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t no_signals;

    snprintf(threads, sizeof(threads), "%d", penstock_settings.engine_threads);
    snprintf(cache_size, sizeof(cache_size), "%d", penstock_settings.cache_megabytes);
    sigemptyset(&no_signals);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, vitals, PS_VITALS_FD);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    int error = posix_spawn(pid, path, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Beside this library, wherever that was loaded from. */
static void find_engine(char *path)
{
    Dl_info library;

    dladdr(&penstock_shared, &library);
    strlcpy(path, library.dli_fname, MAXPGPATH);
    get_parent_directory(path);
    join_path_components(path, path, "penstock-engine");
}

static int create_vitals(struct ps_vitals **vitals)
{
    int fd = memfd_create("penstock-vitals", MFD_CLOEXEC);

    *vitals = fd < 0 || ftruncate(fd, sizeof(**vitals)) < 0
                  ? MAP_FAILED
                  : mmap(NULL, sizeof(**vitals), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (*vitals == MAP_FAILED)
        ereport(FATAL, errmsg("could not create shared memory for penstock-engine: %m"));
    watchdog_begin(*vitals);
    return fd;
}

/* The caller closes what `engine` has, whether or not it starts. */
static bool start_engine(Engine *engine)
{
    char path[MAXPGPATH];
    int input[2];
    int output[2];

    find_engine(path);
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
        ereport(FATAL, errmsg("could not create a pipe for penstock-engine: %m"));

    int vitals = create_vitals(&engine->vitals);
    int error = spawn(&engine->pid, path, input[0], output[1], vitals);
    close(input[0]);
    close(output[1]);
    close(vitals);
    engine->lifeline = input[1];
    engine->log = output[0];
    if (error) {
        errno = error;
        ereport(LOG, errmsg("could not start \"%s\": %m", path));
        return false;
    }

    /* So that it is watched even if it never gets as far as saying so. */
    atomic_compare_exchange_strong(&engine->vitals->pulses[0].thread, &(int){}, engine->pid);
    return true;
}

/* Returns false at end of file. */
static bool relay_log(Engine *engine, StringInfo line)
{
    char text[1024];
    ssize_t length = read(engine->log, text, sizeof(text));

    for (ssize_t i = 0; i < length; i++) {
        if (text[i] != '\n') {
            appendStringInfoChar(line, text[i]);
            continue;
        }
        if (strcmp(line->data, PS_READY_LINE) == 0) {
            engine->is_ready = true;
            shared_set_engine_state(ENGINE_RUNNING);
        } else {
            ereport(LOG, errmsg("penstock-engine: %s", line->data));
        }
        resetStringInfo(line);
    }
    return length > 0 || (length < 0 && errno == EINTR);
}

static int64 now_ms(void)
{
    return (int64)(clock_now_ns() / 1000000);
}

/* Waits for a signal, for `fd` if there is one, or for the timeout. True if `fd` is readable. */
static bool pause_for(int fd, long timeout_ms)
{
    int wanted = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT |
                 (fd != PGINVALID_SOCKET ? WL_SOCKET_READABLE : 0);
    int events = WaitLatchOrSocket(MyLatch, wanted, fd, Max(timeout_ms, 0), PG_WAIT_EXTENSION);

    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    if (ConfigReloadPending) {
        ConfigReloadPending = false;
        ProcessConfigFile(PGC_SIGHUP);
    }
    return events & WL_SOCKET_READABLE;
}

static bool must_end_engine(void)
{
    return ShutdownRequestPending || pg_atomic_read_u32(&penstock_shared->restart_is_wanted);
}

static void reap_left_behind(void)
{
    ListCell *cell;

    foreach(cell, left_behind)
        if (waitpid(lfirst_int(cell), NULL, WNOHANG) != 0)
            left_behind = foreach_delete_current(left_behind, cell);
}

/* Returns when the engine has closed its log, hangs, or has overstayed a shutdown. */
static void attend(Engine *engine)
{
    int64 check_at = now_ms() + WATCHDOG_INTERVAL_MS;
    int64 leave_by = PG_INT64_MAX;
    StringInfoData line;

    initStringInfo(&line);
    while (now_ms() < leave_by) {
        if (must_end_engine() && engine->lifeline >= 0) {
            close(engine->lifeline);
            engine->lifeline = -1;
            leave_by = now_ms() + EXIT_GRACE_MS;
        }
        if (pause_for(engine->log, check_at - now_ms()) && !relay_log(engine, &line))
            break;
        if (now_ms() < check_at)
            continue;
        if (watchdog_finds_hang(engine->vitals, !engine->is_ready))
            break;
        check_at = now_ms() + WATCHDOG_INTERVAL_MS;
        reap_left_behind();
    }
    pfree(line.data);
}

/* A thread that is stuck in the kernel outlives SIGKILL, and must hold up no restart or shutdown.
 */
static bool reap(pid_t pid, int *status)
{
    kill(pid, SIGKILL);
    for (int64 give_up_at = now_ms() + DEATH_GRACE_MS; now_ms() < give_up_at;) {
        if (waitpid(pid, status, WNOHANG) == pid)
            return true;
        pause_for(PGINVALID_SOCKET, DEATH_POLL_MS);
    }
    ereport(LOG, errmsg("penstock-engine (PID %d) is stuck in the kernel, and is left behind", pid),
            errdetail("It keeps its memory and files until the kernel lets it end."));
    left_behind = lappend_int(left_behind, pid);
    return false;
}

static void end_engine(const Engine *engine)
{
    int status = 0;

    if (reap(engine->pid, &status) && engine->lifeline >= 0) {
        char *reason = wait_result_to_str(status);

        ereport(LOG, errmsg("penstock-engine (PID %d) ended: %s", engine->pid, reason));
        pfree(reason);
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == PS_EXIT_OTHER_VERSION) {
        shared_set_engine_state(ENGINE_MISMATCHED);
        ereport(WARNING, errmsg(MISMATCH_MESSAGE), errhint(MISMATCH_HINT));
    }
    watchdog_examine_end(engine->vitals, status);
}

static void run_engine(void)
{
    Engine engine = {};

    shared_set_engine_state(ENGINE_STARTING);

    bool started = start_engine(&engine);
    if (started) {
        pg_atomic_write_u32(&penstock_shared->engine_pid, (uint32)engine.pid);
        attend(&engine);
    }
    shared_set_engine_state(ENGINE_RESTARTING);
    pg_atomic_write_u32(&penstock_shared->engine_pid, 0);
    if (started)
        end_engine(&engine);
    close(engine.log);
    if (engine.lifeline >= 0)
        close(engine.lifeline);
    munmap(engine.vitals, sizeof(*engine.vitals));
}

static void back_off(long delay_ms)
{
    for (int64 until = now_ms() + delay_ms; now_ms() < until && !must_end_engine();)
        pause_for(PGINVALID_SOCKET, Min(until - now_ms(), WATCHDOG_INTERVAL_MS));
}

static void note_exit(int code, Datum argument)
{
    shared_set_engine_state(ENGINE_STOPPED);
    pg_atomic_write_u32(&penstock_shared->engine_pid, 0);
}

void penstock_supervisor_main(Datum argument)
{
    long back_off_ms = FIRST_BACK_OFF_MS;

    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    BackgroundWorkerUnblockSignals();
    on_shmem_exit(note_exit, 0);

    while (!ShutdownRequestPending) {
        TimestampTz started = GetCurrentTimestamp();

        run_engine();
        if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), HEALTHY_RUN_MS))
            back_off_ms = FIRST_BACK_OFF_MS;
        back_off(back_off_ms);
        back_off_ms = Min(back_off_ms * 2, LONGEST_BACK_OFF_MS);
        if (pg_atomic_exchange_u32(&penstock_shared->restart_is_wanted, false)) {
            back_off_ms = FIRST_BACK_OFF_MS;
            watchdog_forgive_gpus();
        }
        pg_atomic_fetch_add_u32(&penstock_shared->engine_restarts, 1);
    }
    /* Not 0, so that the postmaster starts another unless it is shutting down itself. */
    proc_exit(1);
}

PG_FUNCTION_INFO_V1(penstock_restart_engine);
Datum penstock_restart_engine(PG_FUNCTION_ARGS)
{
    module_check();
    ereport(LOG, errmsg("penstock-engine will restart, as requested"));
    pg_atomic_write_u32(&penstock_shared->restart_is_wanted, true);
    PG_RETURN_VOID();
}

void supervisor_register(void)
{
    BackgroundWorker worker = {
        .bgw_name = "penstock supervisor",
        .bgw_type = "penstock supervisor",
        .bgw_flags = BGWORKER_SHMEM_ACCESS,
        .bgw_start_time = BgWorkerStart_PostmasterStart,
        .bgw_restart_time = 1,
        .bgw_library_name = "pg_penstock",
        .bgw_function_name = "penstock_supervisor_main",
    };

    RegisterBackgroundWorker(&worker);
}
