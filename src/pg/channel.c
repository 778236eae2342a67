#include "pg/channel.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"

#include "pg/budget.h"
#include "pg/clock.h"
#include "pg/compat.h"
#include "pg/shared.h"

#define MAX_IDLE_CHANNELS 4
#define MAX_IDLE_BYTES (16u << 20) /* of arena memory that an idle channel may hold */
#define START_POLL_MS 5
#define LOSS_POLL_MS 500

/* A channel stays here while it is being made ready, so that a cancel cannot leak it. */
static Channel *idle[MAX_IDLE_CHANNELS];
static int idle_count;

static void wait_for(int socket, long timeout_ms)
{
    int events = WL_TIMEOUT | (socket == PGINVALID_SOCKET ? 0 : WL_SOCKET_READABLE);

    WaitLatchOrSocket(MyLatch, events | WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, socket, timeout_ms,
                      compat_engine_wait_event());
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
}

/* A killed engine's sockets stay open for as long as any of its threads is stuck in the kernel. */
static bool engine_is_lost(const Channel *channel)
{
    return pg_atomic_read_u32(&penstock_shared->engine_pid) != channel->engine_pid;
}

static int receive_waiting(Channel *channel, void *message, size_t bytes, int *fd,
                           uint64 *waited_ns)
{
    uint64 poll_until = channel->polls ? clock_now_ns() + PS_POLL_NS : 0;
    int error;

    while ((error = ps_receive(channel->socket, message, bytes, fd)) == -EAGAIN &&
           !engine_is_lost(channel)) {
        uint64 since = clock_now_ns();

        if (since < poll_until)
            sched_yield();
        else
            wait_for(channel->socket, LOSS_POLL_MS);
        *waited_ns += clock_now_ns() - since;
    }
    channel->broken |= error != 0;
    return error;
}

bool channel_send(Channel *channel, const struct ps_request *request, int fd)
{
    channel->polls = ps_request_is_brief(request);
    if (channel->broken || ps_send(channel->socket, request, sizeof(*request), fd) < 0)
        channel->broken = true;
    else if (request->type != PS_REQUEST_END)
        channel->outstanding++;
    return !channel->broken;
}

bool channel_receive(Channel *channel, struct ps_reply *reply, uint64 *waited_ns)
{
    if (channel->broken || receive_waiting(channel, reply, sizeof(*reply), NULL, waited_ns) < 0)
        return false;
    channel->outstanding--;
    return true;
}

/*
 * The engine reads into memory of its own and has its own mapping of the arena, so reads that are
 * still in flight can harm nothing here: it finishes them and throws the results away.
 */
void channel_close(Channel *channel)
{
    if (channel->arena)
        munmap(channel->arena, sizeof(*channel->arena));
    if (channel->socket >= 0)
        close(channel->socket);
    budget_drop_idle(channel->kept_bytes);
    ReleaseExternalFD();
    pfree(channel);
}

static bool connect_new(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = ENGINE_SOCKET};

    while (shared_engine_state() == ENGINE_STARTING)
        wait_for(PGINVALID_SOCKET, START_POLL_MS);

    Channel *channel = MemoryContextAllocZero(TopMemoryContext, sizeof(Channel));
    if (shared_engine_state() != ENGINE_RUNNING || !AcquireExternalFD()) {
        pfree(channel);
        return false;
    }
    channel->engine_pid = pg_atomic_read_u32(&penstock_shared->engine_pid);
    channel->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (channel->socket < 0 ||
        connect(channel->socket, (struct sockaddr *)&address, sizeof(address)) < 0) {
        channel_close(channel);
        return false;
    }
    idle[idle_count++] = channel;
    return true;
}

static void receive_greeting(Channel *channel)
{
    uint64 waited_ns = 0;
    int fd;

    receive_waiting(channel, &channel->engine, sizeof(channel->engine), &fd, &waited_ns);
    if (fd >= 0) {
        void *arena =
            mmap(NULL, sizeof(*channel->arena), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

        close(fd);
        if (arena != MAP_FAILED) {
            madvise(arena, sizeof(*channel->arena), MADV_DONTDUMP);
            channel->arena = arena;
        }
    }
    channel->broken |= !channel->arena;
}

/* Takes the newest idle channel, once its last scan has drained; NULL if that one is dead. */
static Channel *take_idle(void)
{
    Channel *channel = idle[idle_count - 1];
    struct ps_reply reply;
    uint64 waited_ns = 0;

    if (!channel->arena && !channel->broken)
        receive_greeting(channel);
    while (channel->outstanding > 0 && channel_receive(channel, &reply, &waited_ns))
        ;
    idle_count--;
    if (!channel->broken && !engine_is_lost(channel) &&
        ps_receive(channel->socket, &reply, sizeof(reply), NULL) == -EAGAIN)
        return channel;
    channel_close(channel);
    return NULL;
}

Channel *channel_acquire(void)
{
    while (idle_count > 0) {
        Channel *channel = take_idle();

        if (channel)
            return channel;
    }
    return connect_new() ? take_idle() : NULL;
}

static bool pay_for_keeping(Channel *channel)
{
    if (channel->touched_bytes > MAX_IDLE_BYTES ||
        !budget_keep_idle(channel->touched_bytes - channel->kept_bytes,
                          channel->engine.devices[PS_DEVICE_CPU].memory_total))
        return false;
    channel->kept_bytes = channel->touched_bytes;
    return true;
}

void channel_release(Channel *channel)
{
    struct ps_request end = {.type = PS_REQUEST_END};

    if (idle_count < MAX_IDLE_CHANNELS && pay_for_keeping(channel) &&
        channel_send(channel, &end, -1))
        idle[idle_count++] = channel;
    else
        channel_close(channel);
}

bool channel_describe_engine(struct ps_greeting *greeting)
{
    if (idle_count == MAX_IDLE_CHANNELS)
        channel_close(idle[--idle_count]);

    Channel *channel = connect_new() ? take_idle() : NULL;
    if (!channel)
        return false;
    *greeting = channel->engine;
    channel_close(channel);
    return true;
}
