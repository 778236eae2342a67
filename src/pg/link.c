#include "pg/link.h"

#include "utils/memutils.h"

#include "pg/settings.h"

static int choose_device(const Channel *channel)
{
    if (penstock_settings.device != DEVICE_AUTO)
        return penstock_settings.device;
    return channel->engine.devices[PS_DEVICE_GPU].problem[0] ? PS_DEVICE_CPU : PS_DEVICE_GPU;
}

static void refuse_device(int device, const char *problem)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("penstock.device \"%s\" cannot be used: %s", device_name(device), problem),
            errhint("With penstock.device = auto, scans use whatever is available."));
}

static void close_channel(void *argument)
{
    Link *link = argument;

    if (link->channel)
        channel_close(link->channel);
}

static Link *connect_link(void)
{
    Link *link = palloc0(sizeof(Link));

    link->on_reset = (MemoryContextCallback){.func = close_channel, .arg = link};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &link->on_reset);
    link->channel = channel_acquire();
    if (link->channel)
        link->device = (uint8)choose_device(link->channel);
    return link;
}

static const char *problem_of(const Link *link)
{
    if (!link->channel)
        return "penstock-engine is not running";

    const char *problem = link->channel->engine.devices[link->device].problem;
    return problem[0] ? problem : NULL;
}

Link *link_open(void)
{
    Link *link = connect_link();

    link->device_is_named = penstock_settings.device != DEVICE_AUTO;
    if (link->device_is_named && problem_of(link))
        refuse_device(penstock_settings.device, problem_of(link));
    return link;
}

Link *link_try_open(void)
{
    Link *link = connect_link();

    if (!problem_of(link))
        return link;
    link_close(link);
    return NULL;
}

const char *link_expected_device(void)
{
    if (penstock_settings.device != DEVICE_AUTO)
        return device_name(penstock_settings.device);

    Link *link = link_try_open();
    if (!link)
        return "none";
    link_close(link);
    return device_name(link->device);
}

void link_close(Link *link)
{
    if (link->channel)
        channel_release(link->channel);
    link->channel = NULL;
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
    if (link->device_is_named)
        refuse_device(link->device, "penstock-engine stopped during the scan");
    return false;
}

bool link_send(Link *link, struct ps_request *request, int fd)
{
    if (!link_is_up(link))
        return false;
    request->device = link->device;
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
    if (!channel_receive(link->channel, reply, waited_ns))
        return survive_loss(link);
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
    link->channel->touched[slot] = Max(link->channel->touched[slot], bytes);
}
