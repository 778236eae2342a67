/*
 * The server-wide budget for queries' memory, and the queue for it. There is one pool for running
 * scans' arenas, one for those that sessions keep for later, and one for each device's tables.
 *
 * A node waits only for memory that is on its way back: that of nodes to which the engine has just
 * replied. What an idle cursor, a blocked session or the node's own query holds is not, so no wait
 * can be part of a deadlock. If the rest could never be enough, the node is refused at once.
 */
#ifndef PENSTOCK_PG_BUDGET_H
#define PENSTOCK_PG_BUDGET_H

#include "pg/activity.h"

void budget_request_memory(void);
void budget_attach_memory(void);

/* The size of a pool, on a device with `memory` bytes in all. */
int64 budget_limit(Purpose purpose, uint8 device, uint64 memory);

/* Queues, cancellably, if it must. False if the node has to do without. */
bool budget_take(Activity *activity, Purpose purpose, int64 bytes, int64 limit);

/* The rest raise no error, so they are safe during abort. */

/* Records memory that is already in use, whatever the limit, or if negative given up. */
void budget_adjust(Activity *activity, Purpose purpose, int64 bytes);
void budget_return_all(Activity *activity);

/* For idle channels. These take no lock. `memory` is the host's. */
bool budget_keep_idle(int64 bytes, uint64 memory);
void budget_drop_idle(int64 bytes);

typedef struct BudgetUse {
    int64 query_bytes;
    int64 idle_bytes;
    uint64 waits;
    uint64 refusals;
} BudgetUse;

BudgetUse budget_use(void);

#endif
