/* Tasks that wait for a worker. Clients take turns, a chunk each, so no scan waits for another. */
#ifndef PENSTOCK_ENGINE_QUEUE_H
#define PENSTOCK_ENGINE_QUEUE_H

#include <stdbool.h>

#include "engine/task.h"

void queue_add(struct task *task);

/* NULL if there is none and `wait` is false. */
struct task *queue_take(bool wait);

/* Answers the client's waiting tasks as cancelled. */
void queue_cancel(struct client *client);

#endif
