/* Tasks that wait for a worker. Clients take turns, a chunk each, so no scan waits for another. */
#ifndef PENSTOCK_ENGINE_QUEUE_H
#define PENSTOCK_ENGINE_QUEUE_H

#include "engine/task.h"

/* Workers serve one of the devices from PS_DEVICE_GPU up to this count, and the CPU. */
void queue_start(unsigned device_count);

/* False, with the task left to the caller, if its client has some waiting for another device. */
bool queue_add(struct task *task);

/* What to do while there is no task. */
enum idling {
    IDLING_RETURN, /* with NULL */
    IDLING_SLEEP,
    IDLING_POLL, /* and then sleep */
};

/* One for that GPU or for the CPU, out of turn if `favourite` has any. */
struct task *queue_take(unsigned gpu, struct client *favourite, enum idling idling);

/* Answers the client's waiting tasks as cancelled. */
void queue_cancel(struct client *client);

#endif
