#include "engine/server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/heap.h"
#include "engine/host.h"
#include "engine/inventory.h"
#include "engine/pulse.h"
#include "engine/queue.h"
#include "engine/tables.h"

#define EVENTS_AT_ONCE 64
#define SWEEP_INTERVAL_MS 2000

static struct {
    struct ps_greeting greeting;
    int epoll;
    int listener;
    int supervisor;
    uint64_t polls_until_ns;
    /* Else only the kernel points to them, and at exit they look lost. */
    LIST_HEAD(, client) clients;
} server = {.supervisor = STDIN_FILENO};

static void watch(int fd, void *owner)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = owner};

    if (epoll_ctl(server.epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        host_fail("could not watch a descriptor: %m");
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    unlink(path);
    umask(S_IRWXG | S_IRWXO);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        host_fail("could not listen on \"%s\": %m", path);
    return listener;
}

static bool peer_is_a_backend(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;

    bool is_backend =
        peer.uid == geteuid() && ps_thread_status(peer.pid).parent == vitals->postmaster;
    if (!is_backend)
        host_log("refusing process %d, which is not one of this server's", peer.pid);
    return is_backend;
}

static void send_greeting(int socket, int arena_fd)
{
    struct ps_greeting greeting = server.greeting;

    greeting.open_files = storage_open_files();
    greeting.devices[PS_DEVICE_CPU].memory_used = host_resident_bytes();
    for (unsigned gpu = PS_DEVICE_GPU; gpu < greeting.device_count; gpu++)
        greeting.devices[gpu].memory_used += heap_reserved_bytes(gpu);
    ps_send(socket, &greeting, sizeof(greeting), arena_fd);
}

/* Sends the greeting with a new arena, which is sparse and sealed so that it cannot shrink. */
static struct ps_arena *greet(int socket)
{
    struct ps_arena *arena = MAP_FAILED;
    int fd = memfd_create("penstock-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd >= 0 && ftruncate(fd, sizeof(*arena)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        arena = mmap(NULL, sizeof(*arena), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (arena == MAP_FAILED) {
        host_log("could not create shared memory for a backend: %m");
    } else {
        madvise(arena, sizeof(*arena), MADV_DONTDUMP);
        send_greeting(socket, fd);
    }
    if (fd >= 0)
        close(fd);
    return arena == MAP_FAILED ? NULL : arena;
}

static void accept_client(void)
{
    int socket = accept4(server.listener, NULL, NULL, SOCK_CLOEXEC);

    if (socket < 0) {
        /* The listener stays readable, and only a restart releases the backends that wait. */
        if (errno == EMFILE || errno == ENFILE)
            host_fail("could not accept a connection: %m");
        return;
    }

    struct ps_arena *arena = peer_is_a_backend(socket) ? greet(socket) : NULL;
    if (!arena) {
        close(socket);
        return;
    }

    struct client *client = host_allocate(sizeof(*client));
    client->references = 1;
    client->socket = socket;
    client->arena = arena;
    pthread_mutex_init(&client->tables_lock, NULL);
    STAILQ_INIT(&client->waiting_lookups);
    STAILQ_INIT(&client->waiting);
    server.greeting.connections++;
    LIST_INSERT_HEAD(&server.clients, client, connected);
    watch(socket, client);
}

static void end_scan(struct client *client)
{
    program_release(client->program);
    storage_file_release(client->file);
    client->program = NULL;
    client->file = NULL;
    queue_cancel(client);
    tables_forget(client);
}

static void drop_client(struct client *client)
{
    epoll_ctl(server.epoll, EPOLL_CTL_DEL, client->socket, NULL);
    shutdown(client->socket, SHUT_RDWR);
    end_scan(client);
    server.greeting.connections--;
    LIST_REMOVE(client, connected);
    client_release(client);
}

static const char *queue_request(struct client *client, const struct ps_request *request)
{
    const char *problem = NULL;

    if (atomic_exchange(&client->slot_busy[request->slot], true))
        return "slot in use";
    if (request->program_bytes > 0) {
        program_release(client->program);
        client->program = program_copy(client->arena->slots[request->slot].program,
                                       request->program_bytes, &problem);
    }
    if (problem || (!client->program && request->type <= PS_REQUEST_LOOKUP))
        return problem ? problem : "no program";
    if (request->type == PS_REQUEST_CHUNK && !client->file &&
        memchr(request->sources, PS_SOURCE_FILE, request->page_count))
        return "no file";
    if (request->device >= server.greeting.device_count ||
        server.greeting.devices[request->device].problem[0])
        return "unusable device";

    if (ps_request_is_brief(request))
        server.polls_until_ns = host_now_ns() + PS_POLL_NS;

    struct task *task = task_create(client, request);
    if (queue_add(task))
        return NULL;
    task_finish(task, PS_REPLY_INVALID);
    return "two devices at once";
}

static const char *handle_request(struct client *client, const struct ps_request *request, int fd)
{
    if (fd >= 0) {
        storage_file_release(client->file);
        client->file = storage_file_open(fd);
    }

    const char *problem = ps_request_validate(request);
    if (problem)
        return problem;
    if (request->type != PS_REQUEST_END)
        return queue_request(client, request);
    end_scan(client);
    return NULL;
}

static void serve_client(struct client *client)
{
    struct ps_request request;
    int fd;
    int error = ps_receive(client->socket, &request, sizeof(request), &fd);
    const char *problem = error == -EBADMSG ? "malformed message" : NULL;

    if (error == -EAGAIN)
        return;
    if (!error)
        problem = handle_request(client, &request, fd);
    if (problem)
        host_log("closing a connection: %s", problem);
    if (error || problem)
        drop_client(client);
}

void server_run(const char *socket_path, const struct ps_greeting *engine)
{
    server.greeting = *engine;
    server.epoll = epoll_create1(EPOLL_CLOEXEC);
    server.listener = listen_at(socket_path);
    watch(server.listener, &server.listener);
    watch(server.supervisor, &server.supervisor);
    host_log(PS_READY_LINE);

    for (uint64_t swept_ns = 0;;) {
        struct epoll_event events[EVENTS_AT_ONCE];
        bool polls = host_now_ns() < server.polls_until_ns;
        int count = epoll_wait(server.epoll, events, EVENTS_AT_ONCE, polls ? 0 : PS_BEAT_MS);

        if (count == 0)
            host_poll_until(server.polls_until_ns);
        pulse_beat();
        if (host_now_ns() - swept_ns >= SWEEP_INTERVAL_MS * 1000000ull) {
            inventory_sweep();
            swept_ns = host_now_ns();
        }
        for (int i = 0; i < count; i++) {
            void *owner = events[i].data.ptr;

            if (owner == &server.supervisor)
                return;
            if (owner == &server.listener)
                accept_client();
            else
                serve_client(owner);
        }
    }
}
