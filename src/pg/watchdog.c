#include "pg/watchdog.h"

#include <signal.h>
#include <sys/wait.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/settings.h"

/* Multiples of penstock.engine_timeout, for what may yet be honest work. */
#define DRIVER_PATIENCE 3
#define WORK_PATIENCE 30

/* A GPU is set aside after so many failures, each within that time of the one before. */
#define GPU_FAILURES 3
#define GPU_MEMORY_MS (3600 * 1000)

typedef enum Condition {
    THREAD_IS_WELL,
    THREAD_IS_HALTED,
    THREAD_IS_IN_DRIVER,
    THREAD_COMPUTES,
    THREAD_AWAITS_DISK,
    THREAD_SLEEPS,
} Condition;

/* What a thread has done since its last beat. */
typedef struct Silence {
    unsigned beats;
    Condition condition;
    int64 blamed_ms;
    int64 first_cpu_ms; /* -1 until it is known */
    int64 cpu_ms;
} Silence;

typedef struct GpuRecord {
    struct ps_gpu_problem problem; /* the last one */
    int failures;
    TimestampTz failed_at;
} GpuRecord;

static Silence silences[1 + PS_MAX_WORKERS];
static GpuRecord records[PS_MAX_DEVICES];

void watchdog_begin(struct ps_vitals *vitals)
{
    for (size_t i = 0; i < lengthof(silences); i++)
        silences[i] = (Silence){.first_cpu_ms = -1};
    vitals->postmaster = PostmasterPid;
    for (size_t i = 0; i < lengthof(records); i++)
        if (records[i].failures >= GPU_FAILURES)
            vitals->set_aside[vitals->set_aside_count++] = records[i].problem;
}

void watchdog_forgive_gpus(void)
{
    memset(records, 0, sizeof(records));
}

static GpuRecord *record_of(const char *unterminated_address)
{
    char address[PS_ADDRESS_BYTES];
    GpuRecord *record = records;

    snprintf(address, sizeof(address), "%.*s", PS_ADDRESS_BYTES - 1, unterminated_address);
    while (record < &records[lengthof(records) - 1] && record->failures > 0 &&
           strcmp(record->problem.address, address) != 0)
        record++;
    strlcpy(record->problem.address, address, sizeof(address));
    return record;
}

static void count_failure(const char *address, const char *reason)
{
    GpuRecord *record = record_of(address);
    TimestampTz now = GetCurrentTimestamp();

    if (TimestampDifferenceExceeds(record->failed_at, now, GPU_MEMORY_MS))
        record->failures = 0;
    record->failed_at = now;
    if (++record->failures < GPU_FAILURES)
        return;
    snprintf(record->problem.text, PS_TEXT_BYTES, "set aside after %d failures, the last: %.150s",
             record->failures, reason);
    ereport(WARNING,
            record->problem.address[0]
                ? errmsg("GPU %s is %s", record->problem.address, record->problem.text)
                : errmsg("the GPU driver is %s", record->problem.text),
            errhint("Once it is repaired, call penstock.restart_engine()."));
}

static void blame_driver(const struct ps_vitals *vitals, const struct ps_pulse *pulse,
                         const char *reason)
{
    count_failure(vitals->addresses[pulse->gpu % PS_MAX_DEVICES], reason);
}

void watchdog_examine_end(const struct ps_vitals *vitals, int status)
{
    int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    if (vitals->has_fault) {
        count_failure(vitals->fault.address, vitals->fault.text);
        return;
    }
    if (cause != SIGSEGV && cause != SIGBUS && cause != SIGABRT && cause != SIGILL)
        return;
    for (size_t i = 0; i < lengthof(vitals->pulses); i++) {
        if (vitals->pulses[i].occupation == PS_IN_DRIVER) {
            blame_driver(vitals, &vitals->pulses[i], "the engine crashed in the driver");
            return;
        }
    }
}

/* Of a thread that has not beaten. */
static Condition condition_of(unsigned occupation, char state)
{
    if (strchr("TtZX", state))
        return THREAD_IS_HALTED;
    if (occupation == PS_IN_DRIVER)
        return THREAD_IS_IN_DRIVER;
    if (state == 'D')
        return THREAD_AWAITS_DISK;
    if (occupation == PS_RESTING)
        return THREAD_IS_WELL;
    return state == 'R' ? THREAD_COMPUTES : THREAD_SLEEPS;
}

static void observe(const struct ps_pulse *pulse, Silence *silence)
{
    unsigned beats = pulse->beats;

    if (pulse->thread == 0 || beats != silence->beats) {
        *silence = (Silence){.beats = beats, .first_cpu_ms = -1};
        return;
    }

    struct ps_thread_status status = ps_thread_status(pulse->thread);

    silence->condition = condition_of(pulse->occupation, status.state);
    if (silence->first_cpu_ms < 0)
        silence->first_cpu_ms = (int64)status.cpu_ms;
    silence->cpu_ms = (int64)status.cpu_ms - silence->first_cpu_ms;
}

static bool has_waited(Silence *silence, int patience)
{
    silence->blamed_ms += WATCHDOG_INTERVAL_MS;
    return silence->blamed_ms >= (int64)penstock_settings.engine_timeout_ms * patience;
}

/*
 * A thread that sleeps may want a lock, so it is excused while another is busy; that one is judged
 * in its place. A disk may take any time, but not the server thread's, on which every query waits.
 */
static const char *judge(Silence *silence, bool is_starting, bool another_is_busy)
{
    int patience = is_starting ? WORK_PATIENCE : 1;

    switch (silence->condition) {
    case THREAD_IS_HALTED:
        return has_waited(silence, 1) ? "is stopped" : NULL;
    case THREAD_IS_IN_DRIVER:
        return has_waited(silence, Max(patience, DRIVER_PATIENCE)) ? "is stuck in the GPU's driver"
                                                                   : NULL;
    case THREAD_COMPUTES:
        return silence->cpu_ms >= (int64)penstock_settings.engine_timeout_ms * WORK_PATIENCE
                   ? "computes without end"
                   : NULL;
    case THREAD_AWAITS_DISK:
        return silence == silences && has_waited(silence, patience) ? "is stuck in the kernel"
                                                                    : NULL;
    case THREAD_SLEEPS:
        return !another_is_busy && has_waited(silence, patience) ? "makes no progress" : NULL;
    default:
        return NULL;
    }
}

bool watchdog_finds_hang(const struct ps_vitals *vitals, bool is_starting)
{
    bool any_is_busy = false;

    if (penstock_settings.engine_timeout_ms == 0)
        return false;
    for (size_t i = 0; i < lengthof(silences); i++) {
        observe(&vitals->pulses[i], &silences[i]);
        any_is_busy |=
            silences[i].condition != THREAD_IS_WELL && silences[i].condition != THREAD_SLEEPS;
    }
    for (size_t i = 0; i < lengthof(silences); i++) {
        const char *trouble = judge(&silences[i], is_starting, any_is_busy);

        if (!trouble)
            continue;
        ereport(LOG, errmsg("penstock-engine hangs, and is being killed: its thread %d %s",
                            vitals->pulses[i].thread, trouble));
        if (silences[i].condition == THREAD_IS_IN_DRIVER && !vitals->has_fault)
            blame_driver(vitals, &vitals->pulses[i], "its driver did not answer");
        return true;
    }
    return false;
}
