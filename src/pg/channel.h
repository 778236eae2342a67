/*
 * A connection to the engine with its shared arena. One running scan has one; a few idle ones are
 * kept for the session's later scans. Every wait here can be cancelled.
 */
#ifndef PENSTOCK_PG_CHANNEL_H
#define PENSTOCK_PG_CHANNEL_H

#include "postgres.h"

#include "protocol/message.h"

#define KNOWN_ROUTES 16

/* The engine's recent choice of a device for a table's file. */
typedef struct KnownRoute {
    Oid tablespace;
    Oid file;
    uint8 device;
    uint64 expires_ns;
} KnownRoute;

typedef struct Channel {
    int socket;
    bool broken;     /* the engine is gone; the arena can still be read */
    int outstanding; /* requests without a reply */
    bool polls;      /* the last request is one that a GPU answers soon */
    uint32 engine_pid;
    struct ps_arena *arena;
    struct ps_greeting engine;      /* as of connecting */
    uint32 touched[PS_ARENA_SLOTS]; /* the most bytes that each slot has held */
    int64 touched_bytes;            /* their sum */
    int64 kept_bytes;               /* of that, what the budget for idle channels pays for */
    KnownRoute routes[KNOWN_ROUTES];
} Channel;

/* NULL if the engine is not running. The caller must arrange for channel_close() on error. */
Channel *channel_acquire(void);

/* Ends the scan, without waiting for the engine, and keeps the channel if it is worth keeping. */
void channel_release(Channel *channel);

/* Raises no error, so it is safe during abort. */
void channel_close(Channel *channel);

/* Both return false once the channel is broken. `fd` is a segment file, or -1. */
bool channel_send(Channel *channel, const struct ps_request *request, int fd);
bool channel_receive(Channel *channel, struct ps_reply *reply, uint64 *waited_ns);

/* The engine's present description of itself; false if it is not running. */
bool channel_describe_engine(struct ps_greeting *greeting);

#endif
