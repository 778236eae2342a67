/* The little that the extension keeps in the server's shared memory. */
#ifndef PENSTOCK_PG_SHARED_H
#define PENSTOCK_PG_SHARED_H

#include "pg/counters.h"

/* Relative to the data directory. Base backups leave this folder's contents out. */
#define ENGINE_SOCKET "pg_stat_tmp/penstock.sock"

typedef enum EngineState {
    ENGINE_STARTING,
    ENGINE_RUNNING,
    ENGINE_RESTARTING, /* it died, and the supervisor is backing off */
    ENGINE_STOPPED,
    ENGINE_MISMATCHED, /* as ENGINE_RESTARTING, when that is the reason */
} EngineState;

#define MISMATCH_MESSAGE "penstock-engine and pg_penstock are of different versions"
#define MISMATCH_HINT "Restart the server after installing pg_penstock."

typedef struct SharedState {
    /* Written by the supervisor alone. */
    pg_atomic_uint32 engine_state;
    pg_atomic_uint32 engine_pid;
    pg_atomic_uint32 engine_restarts;
    pg_atomic_uint64 state_since; /* a TimestampTz */

    pg_atomic_uint32 restart_is_wanted;
    SharedCounters totals;
} SharedState;

/* NULL unless the library was preloaded. */
extern SharedState *penstock_shared;

void shared_install_hooks(void);
void shared_set_engine_state(EngineState state);

/* A start that takes too long, or that no supervisor attends to, reads as ENGINE_STOPPED. */
EngineState shared_engine_state(void);

#endif
