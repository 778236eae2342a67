#include "engine/queue.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER;

/* Exactly the clients that have waiting tasks. */
static TAILQ_HEAD(, client) turns = TAILQ_HEAD_INITIALIZER(turns);

static bool has_tasks(const struct client *client)
{
    return !STAILQ_EMPTY(&client->waiting_lookups) || !STAILQ_EMPTY(&client->waiting);
}

void queue_add(struct task *task)
{
    struct client *client = task->client;

    pthread_mutex_lock(&lock);
    if (!has_tasks(client))
        TAILQ_INSERT_TAIL(&turns, client, turn);
    if (task->request.type == PS_REQUEST_LOOKUP)
        STAILQ_INSERT_TAIL(&client->waiting_lookups, task, next);
    else
        STAILQ_INSERT_TAIL(&client->waiting, task, next);
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&not_empty);
}

static struct task *take_turn(struct client *client)
{
    struct task_list *list =
        STAILQ_EMPTY(&client->waiting_lookups) ? &client->waiting : &client->waiting_lookups;
    struct task *task = STAILQ_FIRST(list);

    STAILQ_REMOVE_HEAD(list, next);
    TAILQ_REMOVE(&turns, client, turn);
    if (has_tasks(client))
        TAILQ_INSERT_TAIL(&turns, client, turn);
    return task;
}

struct task *queue_take(bool wait)
{
    pthread_mutex_lock(&lock);
    while (wait && TAILQ_EMPTY(&turns))
        pthread_cond_wait(&not_empty, &lock);

    struct task *task = TAILQ_EMPTY(&turns) ? NULL : take_turn(TAILQ_FIRST(&turns));
    pthread_mutex_unlock(&lock);
    return task;
}

void queue_cancel(struct client *client)
{
    for (;;) {
        pthread_mutex_lock(&lock);

        struct task *task = has_tasks(client) ? take_turn(client) : NULL;
        pthread_mutex_unlock(&lock);
        if (!task)
            return;
        task_finish(task, PS_REPLY_CANCELLED);
    }
}
