/*
 * One plan node's use of the engine: its channel, its device, its share of the memory budget and
 * its current program. If the engine is lost, a named device is an error, and otherwise the node
 * does the work itself, as it does if it gets no memory.
 */
#ifndef PENSTOCK_PG_LINK_H
#define PENSTOCK_PG_LINK_H

#include "pg/activity.h"
#include "pg/channel.h"
#include "pg/counters.h"

#include "utils/relcache.h"

typedef struct Link {
    Channel *channel; /* NULL if there never was an engine, or memory */
    uint8 device;     /* its kind */
    uint8 number;     /* which one */
    bool device_is_named;
    struct ps_program *program; /* NULL if there is none that the engine can run */
    bool program_is_sent;
    Activity *activity; /* NULL for an errand */
    int64 table_bytes[PS_MAX_TABLES];
    const Counters *counters; /* of the scan that it reports on, or NULL */
    uint64 earlier_blocks;    /* in those counters */
    MemoryContextCallback on_reset;
} Link;

/*
 * The device is chosen for the table's volume. This may queue for memory. If an error prevents
 * link_close(), the current memory context's end does it.
 */
Link *link_open(Relation table);
/*
 * For errands, where `table` may be NULL. Returns NULL, and raises no error, where the other would
 * find nothing to use.
 */
Link *link_try_open(Relation table);
void link_close(Link *link);

static inline bool link_is_up(const Link *link)
{
    return link->channel && !link->channel->broken;
}

static inline struct ps_slot *link_slot(const Link *link, uint32 slot)
{
    return &link->channel->arena->slots[slot];
}

/* Copies the program, which may be NULL. */
void link_set_program(Link *link, const struct ps_program *program);

/* These return false once the engine is lost. `fd` is a segment file, or -1. */
bool link_send(Link *link, struct ps_request *request, int fd);
bool link_receive(Link *link, struct ps_reply *reply, uint64 *waited_ns);

/* Sends a request, when no other is outstanding, and returns true once it has been carried out. */
bool link_call(Link *link, struct ps_request *request, struct ps_reply *reply);

/* Records that so much of a slot's shared memory is now in use. */
void link_note_use(Link *link, uint32 slot, uint32 bytes);

/* The largest table that the server's budget could ever hold beside the link's present ones. */
int64 link_table_room(const Link *link);

/* Has the engine carry out a SHAPE request, once the budget has room for a table of `bytes`. */
bool link_shape_table(Link *link, struct ps_request *request, int64 bytes);

/* From now on, penstock.progress shows this pass over a table. */
void link_report_scan(Link *link, Relation table, BlockNumber blocks, const Counters *counters);
void link_report_progress(Link *link);

/* The device that a link opened now would use, or "none". */
const char *link_expected_device(Relation table);

typedef struct Route {
    const char *device;
    const char *address; /* empty for the CPU */
    const char *read_path;
    struct ps_route way;
} Route;

/* The route that a scan would take now. False if the engine is not running. */
bool link_describe_route(Relation table, Route *route);

#endif
