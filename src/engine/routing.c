#include "engine/routing.h"

#include <fcntl.h>
#include <stdio.h>

#include "storage/route.h"

static struct {
    struct devices devices;       /* with only the cards that can be used */
    struct route_question common; /* all but the volume and the obstacle */
    struct phrase saved_problem;
} routing;

void routing_start(const struct devices *devices, bool same_socket, const char *saved,
                   struct ps_greeting *engine)
{
    unsigned usable = 0;

    routing.devices.topology = devices->topology;
    routing.common.topology = devices->topology;
    routing.common.policy.same_socket = same_socket;
    for (unsigned device = PS_DEVICE_GPU; device < engine->device_count; device++)
        if (!engine->devices[device].problem[0]) {
            routing.devices.cards[device] = devices->cards[device];
            pcie_set_add(&routing.common.gpus, devices->cards[device]);
            usable++;
        }
    engine->needs_routing = usable > 1 || (usable == 1 && same_socket);

    struct phrase problem;
    if (saved[0])
        routing.common.measurements = measure_load(saved, devices->topology, &problem);
    if (saved[0] && !routing.common.measurements) {
        routing.saved_problem = phrase_of("penstock.measurements is ignored: %s", problem.text);
        host_log("%s", routing.saved_problem.text);
    }
}

/* route_choose() takes the first of equals, so a card that wins when put first is as good. */
static struct route challenge(struct route_question question, const struct pcie_device *card,
                              const struct route *best)
{
    if (card == best->gpu)
        return *best;
    question.gpus = (struct pcie_set){2, {card, best->gpu}};
    return route_choose(&question);
}

/* Equal devices share out a volume's tables. Each table keeps to one, where it may be cached. */
static unsigned choose_device(const struct route_question *question, const struct ps_file *file,
                              struct route *route)
{
    const struct pcie_device *const *cards = routing.devices.cards;
    unsigned equals[PS_MAX_GPUS];
    unsigned count = 0;

    *route = route_choose(question);
    for (unsigned device = PS_DEVICE_GPU; route->gpu && device < PS_MAX_DEVICES; device++)
        if (cards[device] && challenge(*question, cards[device], route).gpu == cards[device])
            equals[count++] = device;
    if (count == 0)
        return PS_DEVICE_CPU;

    uint32_t hash = file->number * 2654435769u;
    unsigned device = equals[(uint64_t)hash * count >> 32];

    *route = challenge(*question, cards[device], route);
    if (count > 1)
        phrase_add(&route->reason, "; %u equally good devices share the volume's tables", count);
    return device;
}

/* What the choice of a device must not depend on: the session's setting, and failed trials. */
static void amend_way(struct peer *peer, struct task *task, struct route *route)
{
    enum ps_read_path wanted = task->request.read_path;
    bool peer_to_peer = wanted == PS_READ_AUTO ? route->peer_to_peer : wanted == PS_READ_P2P;

    if (peer_to_peer && !peer_is_usable(peer, task)) {
        peer_explain(peer, task);
        phrase_add(&route->reason, "; but peer-to-peer reads do not work: %s", task->reply.problem);
        peer_to_peer = false;
    } else if (peer_to_peer != route->peer_to_peer) {
        phrase_add(&route->reason, "; but penstock.read_path says otherwise");
    }
    route->peer_to_peer = peer_to_peer;
}

static void describe(struct ps_route *to, const struct pcie_volume *volume,
                     const struct route *route)
{
    struct phrase reason = route->reason;

    if (routing.saved_problem.text[0])
        phrase_add(&reason, "; %s", routing.saved_problem.text);
    to->peer_to_peer = route->peer_to_peer;
    snprintf(to->drives, sizeof(to->drives), "%s", route->drives.text);
    snprintf(to->reason, sizeof(to->reason), "%s", reason.text);
    snprintf(
        to->path, sizeof(to->path), "%s",
        pcie_path_text(routing.devices.topology, &volume->drives, route->gpu, !route->peer_to_peer)
            .text);
}

void routing_serve(struct peer *peer, struct task *task)
{
    const struct ps_file *file = &task->request.cache.file;
    struct route_question question = routing.common;
    struct pcie_volume volume = {};
    struct route route;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);

    storage_file_release(task->file);
    task->file = fd < 0 ? NULL : storage_file_open(fd);
    if (task->file) {
        volume = pcie_volume_of(question.topology, storage_file_device(task->file));
        peer_explain_volume(peer, task);
    } else {
        snprintf(task->reply.problem, sizeof(task->reply.problem), "could not open \"%s\": %m",
                 file->path);
    }
    question.volume = &volume;
    question.obstacle = task->reply.problem[0] ? task->reply.problem : NULL;
    if (task->request.route.cpu_only)
        question.gpus.count = 0;

    task->reply.device = (uint8_t)choose_device(&question, file, &route);
    if (task->request.route.cpu_only)
        route.reason = phrase_of("the CPU scans, because penstock.device is cpu");
    if (route.gpu && !question.obstacle && task->reply.device == task->request.device)
        amend_way(peer, task, &route);
    describe(&task_slot(task)->route, &volume, &route);
}

bool routing_prefers_peer(const struct task *task)
{
    /* A worker serves one GPU, and mostly the same volume as before. */
    static thread_local struct {
        dev_t volume;
        bool peer_to_peer;
    } last;
    dev_t device = storage_file_device(task->file);

    if (task->request.device == PS_DEVICE_CPU)
        return true;
    if (last.volume != device) {
        struct route_question question = routing.common;
        struct pcie_volume volume = pcie_volume_of(question.topology, device);

        question.volume = &volume;
        question.gpus = (struct pcie_set){1, {routing.devices.cards[task->request.device]}};
        last.peer_to_peer = route_choose(&question).peer_to_peer;
        last.volume = device;
    }
    return last.peer_to_peer;
}
