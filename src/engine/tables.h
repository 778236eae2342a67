/* A client's tables, and the requests that manage them. */
#ifndef PENSTOCK_ENGINE_TABLES_H
#define PENSTOCK_ENGINE_TABLES_H

#include "engine/flight.h"

void tables_start(void);

/* Carries out a SHAPE, READ, WRITE or INDEX request. */
enum ps_reply_status tables_serve(struct flight *flight, struct cpu_scratch *scratch);

/* Points the job at the tables that the task's program names. False if they do not suit it. */
bool tables_attach(struct flight *flight);

void tables_forget(struct client *client);

#endif
