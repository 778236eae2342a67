/* The background worker that starts penstock-engine, relays its log, watches it and restarts it. */
#ifndef PENSTOCK_PG_SUPERVISOR_H
#define PENSTOCK_PG_SUPERVISOR_H

#include "postgres.h"

void supervisor_register(void);
PGDLLEXPORT void penstock_supervisor_main(Datum argument);

#endif
