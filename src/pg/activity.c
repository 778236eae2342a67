#include "pg/activity.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "pg/clock.h"

#define LOCK_NAME "PenstockActivity"
#define ENTRIES (8 * MaxBackends)

ActivityList *activity_list;

static Size list_bytes(void)
{
    return offsetof(ActivityList, entries) + ENTRIES * sizeof(Activity);
}

void activity_request_memory(void)
{
    RequestAddinShmemSpace(list_bytes());
    RequestNamedLWLockTranche(LOCK_NAME, 1);
}

void activity_attach_memory(void)
{
    bool found;

    activity_list = ShmemInitStruct("pg_penstock activity", list_bytes(), &found);
    if (found)
        return;
    activity_list->lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
    dlist_init(&activity_list->running);
    dlist_init(&activity_list->unused);
    for (int i = 0; i < ENTRIES; i++)
        dlist_push_tail(&activity_list->unused, &activity_list->entries[i].node);
}

/* A process can exit without freeing its plans. */
static void end_own(int code, Datum argument)
{
    dlist_mutable_iter each;

    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    dlist_foreach_modify(each, &activity_list->running) {
        if (dlist_container(Activity, node, each.cur)->pid == MyProcPid) {
            dlist_delete(each.cur);
            dlist_push_head(&activity_list->unused, each.cur);
        }
    }
    LWLockRelease(activity_list->lock);
}

Activity *activity_begin(Oid table, uint8 device)
{
    static bool exit_is_arranged;
    Activity *activity = palloc(sizeof(Activity));

    if (!exit_is_arranged)
        on_shmem_exit(end_own, 0);
    exit_is_arranged = true;
    *activity = (Activity){.pid = MyProcPid,
                           .leader_pid = IsParallelWorker() ? MyProc->lockGroupLeader->pid : 0,
                           .database = MyDatabaseId,
                           .role = GetSessionUserId(),
                           .device = device,
                           .table = table,
                           .blocks_total = InvalidBlockNumber,
                           .active_ns = clock_now_ns(),
                           .latch = MyLatch};

    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    if (!dlist_is_empty(&activity_list->unused)) {
        Activity *listed =
            dlist_container(Activity, node, dlist_pop_head_node(&activity_list->unused));

        *listed = *activity;
        listed->is_listed = true;
        dlist_push_tail(&activity_list->running, &listed->node);
        pfree(activity);
        activity = listed;
    }
    LWLockRelease(activity_list->lock);
    return activity;
}

void activity_end(Activity *activity)
{
    if (!activity->is_listed)
        return;
    LWLockAcquire(activity_list->lock, LW_EXCLUSIVE);
    dlist_delete(&activity->node);
    dlist_push_head(&activity_list->unused, &activity->node);
    LWLockRelease(activity_list->lock);
}

Activity *activity_copy_all(int *count)
{
    Activity *copies = palloc(ENTRIES * sizeof(Activity));
    dlist_iter each;

    *count = 0;
    LWLockAcquire(activity_list->lock, LW_SHARED);
    dlist_foreach(each, &activity_list->running)
        copies[(*count)++] = *dlist_container(Activity, node, each.cur);
    LWLockRelease(activity_list->lock);
    return copies;
}
