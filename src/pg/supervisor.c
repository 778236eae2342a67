#include "pg/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/settings.h"
#include "pg/shared.h"

#define FIRST_BACK_OFF_MS 100L
#define LONGEST_BACK_OFF_MS 30000L
#define HEALTHY_RUN_MS 60000 /* an engine that lasts this long resets the back-off */
#define EXIT_GRACE_MS 10000L

typedef struct Engine {
    pid_t pid;
    int lifeline; /* its standard input: it exits when this closes */
    int log;      /* its standard output */
} Engine;

/* In a process group of its own, so that signals meant for server processes miss it. */
static int spawn(pid_t *pid, char *path, int input, int output)
{
    char socket[] = ENGINE_SOCKET;
    char threads[16];
    char cache_size[16];
    char same_socket[] = {penstock_settings.same_socket ? '1' : '0', '\0'};
    char *arguments[] = {path,
                         socket,
                         threads,
                         cache_size,
                         penstock_settings.gpus,
                         same_socket,
                         penstock_settings.measurements,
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
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    int error = posix_spawn(pid, path, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start_engine(Engine *engine)
{
    char path[MAXPGPATH + 32];
    int input[2];
    int output[2];

    snprintf(path, sizeof(path), "%s/penstock-engine", pkglib_path);
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
        ereport(FATAL, errmsg("could not create a pipe for penstock-engine: %m"));

    int error = spawn(&engine->pid, path, input[0], output[1]);
    close(input[0]);
    close(output[1]);
    engine->lifeline = input[1];
    engine->log = output[0];
    if (error) {
        close(engine->lifeline);
        close(engine->log);
        errno = error;
        ereport(LOG, errmsg("could not start \"%s\": %m", path));
    }
    return !error;
}

/* Returns false at end of file. */
static bool relay_log(const Engine *engine, StringInfo line)
{
    char text[1024];
    ssize_t length = read(engine->log, text, sizeof(text));

    for (ssize_t i = 0; i < length; i++) {
        if (text[i] != '\n') {
            appendStringInfoChar(line, text[i]);
            continue;
        }
        if (strcmp(line->data, PS_READY_LINE) == 0)
            shared_set_engine_state(ENGINE_RUNNING);
        else
            ereport(LOG, errmsg("penstock-engine: %s", line->data));
        resetStringInfo(line);
    }
    return length > 0 || (length < 0 && errno == EINTR);
}

/* Waits for a signal, for `fd` if there is one, and for `timeout_ms` unless that is -1. */
static int pause_for(int fd, long timeout_ms)
{
    int wanted = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout_ms >= 0 ? WL_TIMEOUT : 0) |
                 (fd != PGINVALID_SOCKET ? WL_SOCKET_READABLE : 0);
    int events = WaitLatchOrSocket(MyLatch, wanted, fd, timeout_ms, PG_WAIT_EXTENSION);

    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    if (ConfigReloadPending) {
        ConfigReloadPending = false;
        ProcessConfigFile(PGC_SIGHUP);
    }
    return events;
}

/* Returns when the engine has closed its log, or has overstayed a shutdown. */
static void attend(Engine *engine)
{
    StringInfoData line;

    initStringInfo(&line);
    for (;;) {
        if (ShutdownRequestPending && engine->lifeline >= 0) {
            close(engine->lifeline);
            engine->lifeline = -1;
        }

        int events = pause_for(engine->log, engine->lifeline < 0 ? EXIT_GRACE_MS : -1);
        if ((events & WL_TIMEOUT) || ((events & WL_SOCKET_READABLE) && !relay_log(engine, &line)))
            break;
    }
    pfree(line.data);
}

static void reap(const Engine *engine)
{
    int status = 0;

    kill(engine->pid, SIGKILL);
    while (waitpid(engine->pid, &status, 0) < 0 && errno == EINTR)
        ;
    close(engine->log);
    if (engine->lifeline < 0)
        return;
    close(engine->lifeline);

    char *reason = wait_result_to_str(status);
    ereport(LOG, errmsg("penstock-engine (PID %d) ended: %s", (int)engine->pid, reason));
    pfree(reason);
}

static void run_engine(void)
{
    Engine engine;

    shared_set_engine_state(ENGINE_STARTING);

    bool started = start_engine(&engine);
    if (started) {
        pg_atomic_write_u32(&penstock_shared->engine_pid, (uint32)engine.pid);
        attend(&engine);
    }
    shared_set_engine_state(ENGINE_RESTARTING);
    pg_atomic_write_u32(&penstock_shared->engine_pid, 0);
    if (started)
        reap(&engine);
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
        if (!ShutdownRequestPending)
            pause_for(PGINVALID_SOCKET, back_off_ms);
        back_off_ms = Min(back_off_ms * 2, LONGEST_BACK_OFF_MS);
        pg_atomic_fetch_add_u32(&penstock_shared->engine_restarts, 1);
    }
    /* Not 0, so that the postmaster starts another unless it is shutting down itself. */
    proc_exit(1);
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
