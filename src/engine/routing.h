/* Which device a file's pages go to, and by which way. Once started, any thread may call these. */
#ifndef PENSTOCK_ENGINE_ROUTING_H
#define PENSTOCK_ENGINE_ROUTING_H

#include "engine/devices.h"
#include "engine/peer.h"

/* `saved` names a file of measurements, or is empty. Sets the greeting's `needs_routing`. */
void routing_start(const struct devices *devices, bool same_socket, const char *saved,
                   struct ps_greeting *engine);

/* Serves a ROUTE request. */
void routing_serve(struct peer *peer, struct task *task);

/* Whether peer-to-peer reads, if they work, are the better way for a task's file and device. */
bool routing_prefers_peer(const struct task *task);

#endif
