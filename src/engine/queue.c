#include "engine/queue.h"

#include <pthread.h>

#include "engine/host.h"
#include "engine/pulse.h"

#define MOST_POLLING 4

/* The idle workers of one GPU. */
struct idlers {
    pthread_cond_t has_work;
    unsigned polling;
    atomic_uint nudges; /* so many of those must look at the queue again, in place of sleepers */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct idlers idlers_of[PS_MAX_DEVICES];
static unsigned devices;

/* Exactly the clients that have waiting tasks. */
static TAILQ_HEAD(, client) turns = TAILQ_HEAD_INITIALIZER(turns);

static bool has_tasks(const struct client *client)
{
    return !STAILQ_EMPTY(&client->waiting_lookups) || !STAILQ_EMPTY(&client->waiting);
}

void queue_start(unsigned device_count)
{
    devices = device_count;
    for (unsigned gpu = PS_DEVICE_GPU; gpu < devices; gpu++)
        pthread_cond_init(&idlers_of[gpu].has_work, NULL);
}

static bool nudge(struct idlers *idlers)
{
    if (idlers->nudges == idlers->polling)
        return false;
    idlers->nudges++;
    return true;
}

bool queue_add(struct task *task)
{
    struct client *client = task->client;
    unsigned device = task->request.device;
    bool wakes[PS_MAX_DEVICES] = {};

    pthread_mutex_lock(&lock);
    if (has_tasks(client) && client->device != device) {
        pthread_mutex_unlock(&lock);
        return false;
    }
    client->device = device;
    if (!has_tasks(client))
        TAILQ_INSERT_TAIL(&turns, client, turn);
    if (task->request.type == PS_REQUEST_LOOKUP)
        STAILQ_INSERT_TAIL(&client->waiting_lookups, task, next);
    else
        STAILQ_INSERT_TAIL(&client->waiting, task, next);
    for (unsigned gpu = PS_DEVICE_GPU; gpu < devices; gpu++)
        wakes[gpu] = (device == gpu || device == PS_DEVICE_CPU) && !nudge(&idlers_of[gpu]);
    pthread_mutex_unlock(&lock);
    for (unsigned gpu = PS_DEVICE_GPU; gpu < devices; gpu++)
        if (wakes[gpu])
            pthread_cond_signal(&idlers_of[gpu].has_work);
    return true;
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

static bool has_tasks_for(const struct client *client, unsigned gpu)
{
    return has_tasks(client) && (client->device == gpu || client->device == PS_DEVICE_CPU);
}

static struct client *next_for(unsigned gpu, struct client *favourite)
{
    struct client *client = TAILQ_FIRST(&turns);

    if (favourite && has_tasks_for(favourite, gpu))
        return favourite;
    while (client && !has_tasks_for(client, gpu))
        client = TAILQ_NEXT(client, turn);
    return client;
}

static void await_nudge(struct idlers *idlers, uint64_t until)
{
    idlers->polling++;
    pthread_mutex_unlock(&lock);
    while (idlers->nudges == 0 && host_poll_until(until))
        ;
    host_lock_alertly(&lock);
    idlers->polling--;
    idlers->nudges -= idlers->nudges > 0;
}

struct task *queue_take(unsigned gpu, struct client *favourite, enum idling idling)
{
    struct idlers *idlers = &idlers_of[gpu];
    uint64_t until = idling == IDLING_POLL ? host_now_ns() + PS_POLL_NS : 0;
    struct client *client;

    pthread_mutex_lock(&lock);
    while (!(client = next_for(gpu, favourite)) && idling != IDLING_RETURN) {
        pulse_rest();
        if (idlers->polling < MOST_POLLING && host_now_ns() < until)
            await_nudge(idlers, until);
        else
            pthread_cond_wait(&idlers->has_work, &lock);
        pulse_beat();
    }

    struct task *task = client ? take_turn(client) : NULL;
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
