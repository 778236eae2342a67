#include "pg/link.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/budget.h"
#include "pg/clock.h"
#include "pg/pieces.h"
#include "pg/settings.h"
#include "pg/shared.h"

/* Registering a volume can change its best GPU. */
#define ROUTE_LIFETIME_NS (10 * UINT64CONST(1000000000))

/* What a scan pays for its arena before it starts. It pays for any more as it touches it. */
#define FIRST_ARENA_BYTES ((int64)4 << 20)

static void use_device(Link *link, uint8 number)
{
    link->number = number;
    link->device = Min(number, PS_DEVICE_GPU);
}

/* The one for every table, unless the engine needs routing. */
static uint8 first_device(const struct ps_greeting *engine)
{
    if (penstock_settings.device == PS_DEVICE_CPU)
        return PS_DEVICE_CPU;
    for (uint32 gpu = PS_DEVICE_GPU; gpu < engine->device_count; gpu++)
        if (!engine->devices[gpu].problem[0])
            return (uint8)gpu;
    return penstock_settings.device == DEVICE_AUTO ? PS_DEVICE_CPU : PS_DEVICE_GPU;
}

/* Moves the link to the engine's choice, and leaves the reasons in slot 0. */
static bool ask_route(Link *link, const struct ps_file *file)
{
    struct ps_request request = {.type = PS_REQUEST_ROUTE,
                                 .read_path = (uint8)penstock_settings.read_path,
                                 .cache.file = *file,
                                 .route.cpu_only = penstock_settings.device == PS_DEVICE_CPU};
    struct ps_reply reply;

    if (!link_call(link, &request, &reply))
        return false;
    use_device(link, reply.device);
    return true;
}

static void follow_route(Link *link, Relation table)
{
    struct ps_file file;
    uint64 now = clock_now_ns();

    pieces_name_file(table, &file);

    KnownRoute *known = &link->channel->routes[file.number % KNOWN_ROUTES];
    if (known->file == file.number && known->tablespace == file.tablespace &&
        now < known->expires_ns) {
        use_device(link, known->device);
        return;
    }
    use_device(link, PS_DEVICE_CPU); /* so that any worker can answer */
    if (ask_route(link, &file))
        *known = (KnownRoute){file.tablespace, file.number, link->number, now + ROUTE_LIFETIME_NS};
}

static void refuse_device(int device, const char *problem)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("penstock.device \"%s\" cannot be used: %s", device_name(device), problem),
            strcmp(problem, MISMATCH_MESSAGE) == 0
                ? errhint(MISMATCH_HINT)
                : errhint("With penstock.device = auto, scans use whatever is available."));
}

static void release_channel(Link *link)
{
    if (link->channel)
        channel_release(link->channel);
    link->channel = NULL;
}

static void end_activity(Link *link)
{
    if (link->activity) {
        budget_return_all(link->activity);
        activity_end(link->activity);
    }
    link->activity = NULL;
}

static void close_channel(void *argument)
{
    Link *link = argument;

    if (link->channel)
        channel_close(link->channel);
    end_activity(link);
}

static Link *connect_link(Relation table)
{
    Link *link = palloc0(sizeof(Link));

    link->on_reset = (MemoryContextCallback){.func = close_channel, .arg = link};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &link->on_reset);
    link->channel = channel_acquire();
    if (!link->channel)
        return link;
    use_device(link, first_device(&link->channel->engine));
    if (table && link->device == PS_DEVICE_GPU && link->channel->engine.needs_routing)
        follow_route(link, table);
    return link;
}

static const char *problem_of(const Link *link)
{
    if (!link_is_up(link))
        return shared_engine_state() == ENGINE_MISMATCHED ? MISMATCH_MESSAGE
                                                          : "penstock-engine is not running";
    if (penstock_settings.device == PS_DEVICE_GPU && link->device == PS_DEVICE_CPU)
        return "penstock.same_socket is on, and no GPU is known to share a socket with the table's "
               "drives";

    const char *problem = link->channel->engine.devices[link->number].problem;
    return problem[0] ? problem : NULL;
}

static int64 most_bytes(const Link *link, Purpose purpose)
{
    uint8 device = purpose == FOR_ARENA ? PS_DEVICE_CPU : link->number;

    return budget_limit(purpose, device, link->channel->engine.devices[device].memory_total);
}

static bool take_memory(Link *link, Purpose purpose, int64 bytes)
{
    return budget_take(link->activity, purpose, bytes, most_bytes(link, purpose));
}

Link *link_open(Relation table)
{
    Link *link = connect_link(table);

    link->device_is_named = penstock_settings.device != DEVICE_AUTO;
    if (link->device_is_named && problem_of(link))
        refuse_device(penstock_settings.device, problem_of(link));
    link->activity = activity_begin(RelationGetRelid(table), link->number);
    link->activity->uses_engine = link_is_up(link);
    if (link_is_up(link) && !take_memory(link, FOR_ARENA, FIRST_ARENA_BYTES)) {
        link->activity->uses_engine = false;
        release_channel(link);
    }
    return link;
}

Link *link_try_open(Relation table)
{
    Link *link = connect_link(table);

    if (!problem_of(link))
        return link;
    link_close(link);
    return NULL;
}

const char *link_expected_device(Relation table)
{
    if (penstock_settings.device != DEVICE_AUTO)
        return device_name(penstock_settings.device);

    Link *link = link_try_open(table);
    if (!link)
        return "none";
    link_close(link);
    return device_name(link->device);
}

bool link_describe_route(Relation table, Route *route)
{
    Link *link = connect_link(NULL);
    struct ps_file file;

    pieces_name_file(table, &file);
    use_device(link, PS_DEVICE_CPU);

    /* The second question goes to the GPU that the first has chosen. */
    bool known =
        ask_route(link, &file) && (link->device == PS_DEVICE_CPU || ask_route(link, &file));
    if (known) {
        route->way = link_slot(link, 0)->route;
        route->device = device_label(link->number);
        route->address = pstrdup(link->channel->engine.devices[link->number].address);
        route->read_path = route->way.peer_to_peer ? "p2p" : "staged";
    }
    link_close(link);
    return known;
}

void link_close(Link *link)
{
    release_channel(link);
    end_activity(link);
}

void link_set_program(Link *link, const struct ps_program *program)
{
    if (link->program)
        pfree(link->program);
    link->program = NULL;
    link->program_is_sent = false;
    if (program)
        link->program = memcpy(MemoryContextAlloc(GetMemoryChunkContext(link), program->bytes),
                               program, program->bytes);
}

static bool survive_loss(const Link *link)
{
    if (link->activity)
        link->activity->uses_engine = false;
    if (link->device_is_named)
        refuse_device(link->device, "penstock-engine stopped during the scan");
    return false;
}

bool link_send(Link *link, struct ps_request *request, int fd)
{
    if (!link_is_up(link))
        return false;
    request->device = link->number;
    request->program_bytes = 0;
    if (request->type <= PS_REQUEST_LOOKUP && !link->program_is_sent) {
        request->program_bytes = link->program->bytes;
        memcpy(link_slot(link, request->slot)->program, link->program, link->program->bytes);
        link->program_is_sent = true;
    }
    return channel_send(link->channel, request, fd) || survive_loss(link);
}

bool link_receive(Link *link, struct ps_reply *reply, uint64 *waited_ns)
{
    if (!link_is_up(link))
        return false;
    if (link->activity)
        link->activity->active_ns = PG_UINT64_MAX;

    bool received = channel_receive(link->channel, reply, waited_ns);
    if (link->activity)
        link->activity->active_ns = clock_now_ns();
    if (!received)
        return survive_loss(link);
    link_report_progress(link);
    if (reply->status == PS_REPLY_INVALID)
        elog(ERROR, "penstock-engine refused a request");
    return true;
}

bool link_call(Link *link, struct ps_request *request, struct ps_reply *reply)
{
    uint64 waited_ns = 0;

    return link_send(link, request, -1) && link_receive(link, reply, &waited_ns) &&
           reply->status == PS_REPLY_DONE;
}

void link_note_use(Link *link, uint32 slot, uint32 bytes)
{
    Channel *channel = link->channel;

    if (bytes <= channel->touched[slot])
        return;
    channel->touched_bytes += bytes - channel->touched[slot];
    channel->touched[slot] = bytes;

    int64 unpaid = channel->touched_bytes - channel->kept_bytes - link->activity->held[FOR_ARENA];
    if (unpaid > 0)
        budget_adjust(link->activity, FOR_ARENA, unpaid);
}

int64 link_table_room(const Link *link)
{
    return link_is_up(link) ? most_bytes(link, FOR_TABLES) - link->activity->held[FOR_TABLES] : 0;
}

/* While the engine changes a table's size, it has both the old and the new one. */
bool link_shape_table(Link *link, struct ps_request *request, int64 bytes)
{
    int64 *held = &link->table_bytes[request->table.number];
    struct ps_reply reply;

    if (bytes == *held)
        return link_call(link, request, &reply);
    if (!link_is_up(link) || !take_memory(link, FOR_TABLES, bytes))
        return false;

    bool done = link_call(link, request, &reply);
    int64 unused = *held + (done ? 0 : bytes);

    if (unused > 0)
        budget_adjust(link->activity, FOR_TABLES, -unused);
    *held = done ? bytes : 0;
    return done;
}

static uint64 blocks_counted(const Counters *counters)
{
    uint64 blocks = 0;

    for (int i = COUNT_BLOCKS_P2P; i <= COUNT_BLOCKS_SKIPPED; i++)
        blocks += counters->of[i];
    return blocks;
}

void link_report_scan(Link *link, Relation table, BlockNumber blocks, const Counters *counters)
{
    link->counters = counters;
    link->earlier_blocks = blocks_counted(counters);
    link->activity->table = RelationGetRelid(table);
    link->activity->blocks_done = 0;
    link->activity->blocks_total = blocks;
}

void link_report_progress(Link *link)
{
    if (link->activity && link->counters)
        link->activity->blocks_done =
            (BlockNumber)(blocks_counted(link->counters) - link->earlier_blocks);
}
