#include "pg/shared.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "pg/activity.h"
#include "pg/budget.h"

#define LONGEST_START_MS 30000

SharedState *penstock_shared;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void request_memory(void)
{
    if (next_request_hook)
        next_request_hook();
    RequestAddinShmemSpace(sizeof(SharedState));
    activity_request_memory();
    budget_request_memory();
}

static void attach_memory(void)
{
    bool found;

    if (next_startup_hook)
        next_startup_hook();

    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    penstock_shared = ShmemInitStruct("pg_penstock", sizeof(SharedState), &found);
    if (!found) {
        pg_atomic_init_u32(&penstock_shared->engine_state, ENGINE_STARTING);
        pg_atomic_init_u32(&penstock_shared->engine_pid, 0);
        pg_atomic_init_u32(&penstock_shared->engine_restarts, 0);
        pg_atomic_init_u64(&penstock_shared->state_since, (uint64)GetCurrentTimestamp());
        pg_atomic_init_u32(&penstock_shared->restart_is_wanted, false);
        shared_counters_init(&penstock_shared->totals);
    }
    activity_attach_memory();
    budget_attach_memory();
    LWLockRelease(AddinShmemInitLock);
}

void shared_install_hooks(void)
{
    next_request_hook = shmem_request_hook;
    shmem_request_hook = request_memory;
    next_startup_hook = shmem_startup_hook;
    shmem_startup_hook = attach_memory;
}

void shared_set_engine_state(EngineState state)
{
    pg_atomic_write_u64(&penstock_shared->state_since, (uint64)GetCurrentTimestamp());
    pg_atomic_exchange_u32(&penstock_shared->engine_state, state);
}

EngineState shared_engine_state(void)
{
    EngineState state = pg_atomic_read_u32(&penstock_shared->engine_state);

    if (state != ENGINE_STARTING)
        return state;
    pg_read_barrier();

    TimestampTz since = (TimestampTz)pg_atomic_read_u64(&penstock_shared->state_since);
    bool overdue = TimestampDifferenceExceeds(since, GetCurrentTimestamp(), LONGEST_START_MS);
    return overdue || !IsUnderPostmaster ? ENGINE_STOPPED : ENGINE_STARTING;
}
