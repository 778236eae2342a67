/*
 * The supervisor's judgement of the engine's vitals: whether it hangs, and which GPUs have failed
 * too often to be used. The engine may have written anything there.
 */
#ifndef PENSTOCK_PG_WATCHDOG_H
#define PENSTOCK_PG_WATCHDOG_H

#include "postgres.h"

#include "protocol/vitals.h"

#define WATCHDOG_INTERVAL_MS 500

/* Fills in the supervisor's part of a new engine's vitals. */
void watchdog_begin(struct ps_vitals *vitals);

/*
 * To be called every WATCHDOG_INTERVAL_MS. Time is counted in calls, so that a pause of the whole
 * machine is no hang. Returns true, and logs why, if the engine must be killed.
 */
bool watchdog_finds_hang(const struct ps_vitals *vitals, bool is_starting);

/* Counts an engine's end against a GPU, if one is to blame. `status` is from waitpid(). */
void watchdog_examine_end(const struct ps_vitals *vitals, int status);

void watchdog_forgive_gpus(void);

#endif
