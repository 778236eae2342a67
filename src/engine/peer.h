/* One worker's peer-to-peer reads, through the kernel module. */
#ifndef PENSTOCK_ENGINE_PEER_H
#define PENSTOCK_ENGINE_PEER_H

#include "engine/flight.h"

struct peer;
struct peer *peer_create(void);

/* Whether a task's file can be read into its device. This is quick when it cannot. */
bool peer_is_usable(struct peer *peer, const struct task *task);

/* If it cannot, puts every reason in the task's reply. */
void peer_explain(struct peer *peer, struct task *task);

/* Only the reasons that hold for every device, if there are any. */
void peer_explain_volume(struct peer *peer, struct task *task);

/* Starts to read a span of the flight's chunk. False if that needs an ordinary read. */
bool peer_start(struct peer *peer, struct flight *flight, struct page_range span);

/* What to poll for finished reads, or -1 if none is running. */
int peer_poll_fd(const struct peer *peer);

/*
 * A flight whose read has finished, or NULL. If `delivered`, it is complete as source.h describes.
 * If not, the whole chunk needs an ordinary read.
 */
struct flight *peer_finish(struct peer *peer, bool *delivered);

#endif
