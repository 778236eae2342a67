/* A chunk request with all that it refers to, kept alive until it is answered. */
#ifndef PENSTOCK_ENGINE_TASK_H
#define PENSTOCK_ENGINE_TASK_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "protocol/message.h"
#include "storage/file.h"

/* A validated, private copy of a backend's program. */
struct program {
    atomic_uint references;
    uint64_t id; /* never reused, so a device can tell whether it holds this one */
    struct ps_program code[];
};

/* Returns NULL and the reason if the bytes are not a valid program. */
struct program *program_copy(const void *bytes, size_t size, const char **problem);
void program_release(struct program *program);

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

    /* The queue's, under its lock. */
    struct task_list waiting;
    TAILQ_ENTRY(client) turn;
};

void client_release(struct client *client);

struct task {
    struct ps_request request;
    struct ps_reply reply;
    struct client *client;
    struct program *program;
    struct storage_file *file;
    STAILQ_ENTRY(task) next;
};

struct task *task_create(struct client *client, const struct ps_request *request);
struct ps_slot *task_slot(const struct task *task);

/* Sends the reply and frees the task. */
void task_finish(struct task *task, enum ps_reply_status status);

#endif
