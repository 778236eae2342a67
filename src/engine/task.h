/* A request with all that it refers to, kept alive until it is answered. */
#ifndef PENSTOCK_ENGINE_TASK_H
#define PENSTOCK_ENGINE_TASK_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "engine/program.h"
#include "protocol/message.h"
#include "storage/file.h"

STAILQ_HEAD(task_list, task);

/* A backend's connection. */
struct client {
    atomic_uint references;
    int socket;
    struct ps_arena *arena;
    atomic_bool slot_busy[PS_ARENA_SLOTS];

    /* The server thread's: what the next request refers to. */
    struct program *program;
    struct storage_file *file;
    LIST_ENTRY(client) connected;

    pthread_mutex_t tables_lock;
    struct engine_table *tables[PS_MAX_TABLES];

    /* The queue's, under its lock. Lookups go first, since they decide what chunks to read. */
    struct task_list waiting_lookups;
    struct task_list waiting;
    unsigned device; /* that they are all for */
    TAILQ_ENTRY(client) turn;
};

void client_release(struct client *client);

struct task {
    struct ps_request request;
    struct ps_reply reply;
    struct client *client;
    struct program *program;
    struct storage_file *file;
    struct engine_table *tables[PS_MAX_JOINS + 1];
    uint32_t table_count;
    struct lease *leases[CACHE_COLUMNS];
    uint32_t lease_count;
    STAILQ_ENTRY(task) next;
};

struct task *task_create(struct client *client, const struct ps_request *request);
struct ps_slot *task_slot(const struct task *task);

/* Sends the reply and frees the task. */
void task_finish(struct task *task, enum ps_reply_status status);

#endif
