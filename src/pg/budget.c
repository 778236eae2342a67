#include "pg/budget.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "pg/clock.h"
#include "pg/compat.h"
#include "pg/settings.h"

#define DEFAULT_SHARE 4 /* of a device's memory */

/* The host's budget, in eighths. A GPU's is all for tables. */
#define TABLE_EIGHTHS 5
#define ARENA_EIGHTHS 2
#define IDLE_EIGHTHS 1

/* A node that has not heard from the engine for this long is idle. */
#define IDLE_NS UINT64CONST(1000000000)
#define QUEUE_POLL_MS 100

#define ARENA_POOL ((int)PS_MAX_DEVICES) /* those before it are for tables */
#define POOLS (ARENA_POOL + 1)

/*
 * Set in the ticket of a session that holds nothing of what it wants. Those that hold some go
 * first, since the newcomers are waiting for them to finish.
 */
#define NEWCOMER (UINT64CONST(1) << 63)

/* Under the lock of the list of activities, but for `idle_bytes`. */
typedef struct Budget {
    int64 used[POOLS];
    int queued;
    uint64 tickets;
    uint64 waits;
    uint64 refusals;
    pg_atomic_uint64 idle_bytes;
} Budget;

typedef enum Verdict {
    GRANTED,
    MUST_WAIT,
    REFUSED,
} Verdict;

static Budget *budget;

/* This process's part of it. */
static struct {
    int64 used[POOLS];
    int64 held[PURPOSES];
    int64 idle_bytes;
    Activity *queued;
} own;

void budget_request_memory(void)
{
    RequestAddinShmemSpace(sizeof(Budget));
}

void budget_attach_memory(void)
{
    bool found;

    budget = ShmemInitStruct("pg_penstock budget", sizeof(Budget), &found);
    if (!found) {
        memset(budget, 0, sizeof(Budget));
        pg_atomic_init_u64(&budget->idle_bytes, 0);
    }
}

static int64 eighths(int count, uint64 memory)
{
    int64 megabytes = penstock_settings.total_query_megabytes;

    return (megabytes >= 0 ? megabytes << 20 : (int64)(memory / DEFAULT_SHARE)) / 8 * count;
}

int64 budget_limit(Purpose purpose, uint8 device, uint64 memory)
{
    if (purpose == FOR_ARENA)
        return eighths(ARENA_EIGHTHS, memory);
    return eighths(device == PS_DEVICE_CPU ? TABLE_EIGHTHS : 8, memory);
}

static int pool_of(const Activity *activity, Purpose purpose)
{
    return purpose == FOR_ARENA ? ARENA_POOL : activity->device;
}

static bool is_queued_for(const Activity *activity, int pool)
{
    return activity->ticket && pool_of(activity, activity->wanted) == pool;
}

/* All that already hold some, and the first newcomer. The others look again now and then. */
static void wake_queue(int pool)
{
    const Activity *first = NULL;
    dlist_iter each;

    if (budget->queued == 0)
        return;
    dlist_foreach(each, &activity_list->running) {
        const Activity *other = dlist_container(Activity, node, each.cur);

        if (!is_queued_for(other, pool))
            continue;
        if (!(other->ticket & NEWCOMER))
            SetLatch(other->latch);
        else if (!first || other->ticket < first->ticket)
            first = other;
    }
    if (first)
        SetLatch(first->latch);
}

static void charge(Activity *activity, Purpose purpose, int64 bytes)
{
    int pool = pool_of(activity, purpose);

    activity->held[purpose] += bytes;
    budget->used[pool] += bytes;
    own.used[pool] += bytes;
    own.held[purpose] += bytes;
    if (bytes < 0)
        wake_queue(pool);
}

static void leave_queue(void)
{
    Activity *activity = own.queued;

    if (!activity)
        return;
    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    own.queued = NULL;
    activity->ticket = 0;
    activity->active_ns = clock_now_ns();
    budget->queued--;
    wake_queue(pool_of(activity, activity->wanted));
    LWLockRelease(activity_list->lock);
}

/* A process can exit without freeing its plans, and never closes its idle channels. */
static void return_own(int code, Datum argument)
{
    budget_drop_idle(own.idle_bytes);
    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    for (int pool = 0; pool < POOLS; pool++)
        budget->used[pool] -= own.used[pool];
    LWLockRelease(activity_list->lock);
}

/* Nodes that hold memory and queue for more must not wait for each other. Newcomers may. */
static bool is_moving(const Activity *other, uint64 own_ticket, uint64 now)
{
    if (other->pid == MyProcPid)
        return false;
    return other->ticket ? (own_ticket & NEWCOMER) != 0 : other->active_ns > now - IDLE_NS;
}

/* A newcomer leaves the running nodes room to double, or they would all end up waiting to grow. */
static Verdict decide(const Activity *activity, Purpose purpose, uint64 ticket, int64 free_bytes)
{
    int pool = pool_of(activity, purpose);
    uint64 now = clock_now_ns();
    int64 moving = 0;
    bool is_first = true;
    dlist_iter each;

    if (budget->queued == 0 && free_bytes >= budget->used[pool])
        return GRANTED;
    dlist_foreach(each, &activity_list->running) {
        const Activity *other = dlist_container(Activity, node, each.cur);

        if (pool_of(other, purpose) == pool && is_moving(other, ticket, now))
            moving += other->held[purpose];
        is_first &= !is_queued_for(other, pool) || other->ticket >= ticket;
    }
    if (free_bytes + moving < 0)
        return REFUSED;
    if (ticket & NEWCOMER)
        return is_first && free_bytes >= moving ? GRANTED : MUST_WAIT;
    return free_bytes >= 0 ? GRANTED : MUST_WAIT;
}

static Verdict try_to_take(Activity *activity, Purpose purpose, int64 bytes, int64 limit,
                           bool may_wait)
{
    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);

    uint64 ticket = activity->ticket ? activity->ticket
                                     : ++budget->tickets | (own.held[purpose] ? 0 : NEWCOMER);
    Verdict verdict =
        decide(activity, purpose, ticket, limit - budget->used[pool_of(activity, purpose)] - bytes);

    if (verdict == GRANTED) {
        charge(activity, purpose, bytes);
    } else if (verdict == REFUSED || !may_wait) {
        verdict = REFUSED;
        budget->refusals++;
    } else if (!activity->ticket) {
        own.queued = activity;
        activity->ticket = ticket;
        activity->wanted = purpose;
        budget->queued++;
        budget->waits++;
    }
    LWLockRelease(activity_list->lock);
    return verdict;
}

static void abandon_queue(int code, Datum argument)
{
    leave_queue();
}

static Verdict queue(Activity *activity, Purpose purpose, int64 bytes, int64 limit)
{
    uint64 deadline = clock_now_ns() + (uint64)penstock_settings.queue_timeout_ms * 1000000;
    Verdict verdict;

    do {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, QUEUE_POLL_MS,
                  compat_memory_wait_event());
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        verdict = try_to_take(activity, purpose, bytes, limit, clock_now_ns() < deadline);
    } while (verdict == MUST_WAIT);
    return verdict;
}

bool budget_take(Activity *activity, Purpose purpose, int64 bytes, int64 limit)
{
    static bool exit_is_arranged;

    if (!exit_is_arranged)
        on_shmem_exit(return_own, 0);
    exit_is_arranged = true;

    volatile Verdict verdict =
        try_to_take(activity, purpose, bytes, limit, penstock_settings.queue_timeout_ms > 0);
    if (verdict == MUST_WAIT) {
        PG_ENSURE_ERROR_CLEANUP(abandon_queue, 0);
        verdict = queue(activity, purpose, bytes, limit);
        PG_END_ENSURE_ERROR_CLEANUP(abandon_queue, 0);
        leave_queue();
    }
    return verdict == GRANTED;
}

void budget_adjust(Activity *activity, Purpose purpose, int64 bytes)
{
    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    charge(activity, purpose, bytes);
    LWLockRelease(activity_list->lock);
}

void budget_return_all(Activity *activity)
{
    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    for (Purpose purpose = 0; purpose < PURPOSES; purpose++)
        charge(activity, purpose, -activity->held[purpose]);
    LWLockRelease(activity_list->lock);
}

bool budget_keep_idle(int64 bytes, uint64 memory)
{
    if (bytes == 0)
        return true;
    own.idle_bytes += bytes;
    if ((int64)pg_atomic_add_fetch_u64(&budget->idle_bytes, bytes) <= eighths(IDLE_EIGHTHS, memory))
        return true;
    budget_drop_idle(bytes);
    return false;
}

void budget_drop_idle(int64 bytes)
{
    own.idle_bytes -= bytes;
    pg_atomic_sub_fetch_u64(&budget->idle_bytes, bytes);
}

BudgetUse budget_use(void)
{
    LWLockAcquire(activity_list->lock, LW_SHARED);

    BudgetUse use = {.idle_bytes = (int64)pg_atomic_read_u64(&budget->idle_bytes),
                     .waits = budget->waits,
                     .refusals = budget->refusals};
    for (int pool = 0; pool < POOLS; pool++)
        use.query_bytes += budget->used[pool];
    LWLockRelease(activity_list->lock);
    return use;
}
