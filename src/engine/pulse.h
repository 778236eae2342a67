/* The engine's side of protocol/vitals.h. Each call is about the thread that makes it. */
#ifndef PENSTOCK_ENGINE_PULSE_H
#define PENSTOCK_ENGINE_PULSE_H

#include "protocol/vitals.h"

extern struct ps_vitals *vitals;

/* Maps `vitals`, on the server thread. */
void pulse_start(void);

/* From now on the supervisor kills the engine if the thread stops beating. */
void pulse_watch_thread(void);

/* The thread has got somewhere. */
void pulse_beat(void);

/* These two last until the next beat. */
void pulse_rest(void);
void pulse_enter_driver(void);

/* Which GPU the thread's calls of the driver are for. */
void pulse_choose_gpu(unsigned device);

/* Ends the engine, and has the supervisor count a failure of that GPU. */
[[noreturn]] void pulse_blame_gpu(const char *function, const char *error);

#endif
