/*
 * A record in shared memory for each running plan node of every session. penstock.progress shows
 * them, and the memory budget learns from them who is worth waiting for.
 */
#ifndef PENSTOCK_PG_ACTIVITY_H
#define PENSTOCK_PG_ACTIVITY_H

#include "postgres.h"

#include "lib/ilist.h"
#include "storage/block.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

typedef enum Purpose {
    FOR_ARENA,
    FOR_TABLES,
    PURPOSES,
} Purpose;

typedef struct Activity {
    dlist_node node;
    int pid;
    int leader_pid; /* 0 unless it is a parallel worker's */
    Oid database;
    Oid role;
    uint8 device;
    bool is_listed;

    /* Its owner writes these with no lock. */
    volatile bool uses_engine;
    volatile Oid table;
    volatile BlockNumber blocks_total; /* InvalidBlockNumber until the scan starts */
    volatile BlockNumber blocks_done;
    volatile uint64 active_ns; /* of the engine's last reply; the greatest value during a wait */

    /* The budget's, under the lock. */
    int64 held[PURPOSES];
    uint64 ticket; /* its place in the queue, or 0 */
    Purpose wanted;
    Latch *latch;
} Activity;

typedef struct ActivityList {
    LWLock *lock;
    dlist_head running;
    dlist_head unused;
    Activity entries[FLEXIBLE_ARRAY_MEMBER];
} ActivityList;

extern ActivityList *activity_list;

void activity_request_memory(void);
void activity_attach_memory(void);

/* If the list is full, the record is in the current memory context, and nobody else sees it. */
Activity *activity_begin(Oid table, uint8 device);

/* Raises no error, so it is safe during abort. */
void activity_end(Activity *activity);

Activity *activity_copy_all(int *count);

#endif
