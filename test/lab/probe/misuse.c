/* Requests that the module must refuse: chosen ones, and random ones. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/dma-heap.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "probe.h"

#define BUFFER_BYTES (256u << 10)

static void show(const char *name, int result)
{
    printf("%s: %s\n", name, result < 0 ? strerrorname_np(-result) : "accepted");
}

static int call(int module, unsigned long command, const void *argument)
{
    return ioctl(module, command, argument) < 0 ? -errno : 0;
}

static int read_and_wait(const struct session *session, const struct penstock_read *read)
{
    struct penstock_completion completion;
    int error = storage_p2p_start(session->module, read);

    if (error)
        return error;
    must(storage_p2p_finish(session->module, &completion, true), "collect");
    if (completion.status)
        return completion.status;
    return storage_p2p_declined(&completion, 0, read->length) ? -ENODATA : 0;
}

/* A good read, with one field changed. */
#define TRY_READ(name, field, value)               \
    do {                                           \
        struct penstock_read read = good;          \
        read.field = (value);                      \
        show(name, read_and_wait(session, &read)); \
    } while (0)

static void try_reads(const struct session *session, const char *path, struct penstock_read good)
{
    TRY_READ("write-only descriptor", fd, (int)must(open(path, O_WRONLY), path));
    TRY_READ("path-only descriptor", fd, (int)must(open(path, O_PATH), path));
    TRY_READ("closed descriptor", fd, 999);
    TRY_READ("directory", fd, open("/run/data", O_RDONLY));
    TRY_READ("file on tmpfs", fd, open("/run/output", O_RDONLY));
    TRY_READ("the module itself", fd, session->module);
    TRY_READ("past the end of the file", file_offset, lseek(good.fd, 0, SEEK_END));
    TRY_READ("far past it", file_offset, 1ull << 62);
    TRY_READ("offset that wraps", file_offset, -(uint64_t)PENSTOCK_UNIT);
    TRY_READ("unaligned offset", file_offset, 512);
    TRY_READ("past the end of the buffer", buffer_offset, BUFFER_BYTES);
    TRY_READ("buffer offset that wraps", buffer_offset, -PENSTOCK_UNIT);
    TRY_READ("unknown buffer", buffer, good.buffer + 1);
    TRY_READ("no length", length, 0);
    TRY_READ("too long", length, PENSTOCK_MAX_READ + PENSTOCK_UNIT);
    show("another descriptor's buffer", storage_p2p_start(storage_p2p_open(), &good));
    show("buffer touched", is_poison(session->memory, BUFFER_BYTES) ? -ENODATA : 0);
    TRY_READ("good", tag, 1);
}

static void try_limits(const struct session *session, struct penstock_read good)
{
    struct penstock_batch batch = {.reads = (uintptr_t)&good, .count = PENSTOCK_MAX_READS + 1};
    struct dma_heap_allocation_data read_only = {.len = PENSTOCK_UNIT, .fd_flags = O_RDONLY};
    int result = 0;

    show("too large a batch", call(session->module, PENSTOCK_IOC_SUBMIT, &batch));
    show("batch at a bad address", call(session->module, PENSTOCK_IOC_SUBMIT, NULL));
    for (unsigned i = 0; i < PENSTOCK_MAX_READS; i++)
        must(storage_p2p_start(session->module, &good), "submit");
    show("too many reads", storage_p2p_start(session->module, &good));

    must(ioctl(open(HEAP, O_RDONLY), DMA_HEAP_IOCTL_ALLOC, &read_only), HEAP);
    show("read-only buffer", storage_p2p_add_buffer(session->module, (int)read_only.fd));
    show("file as a buffer", storage_p2p_add_buffer(session->module, good.fd));
    for (unsigned i = 0; i < PENSTOCK_MAX_BUFFERS; i++)
        result = storage_p2p_add_buffer(session->module, session->dmabuf);
    show("too many buffers", result);
}

void probe_refusals(char **arguments)
{
    static struct storage_volume volume;
    struct session session = open_session(BUFFER_BYTES);
    struct penstock_read good = {.length = PENSTOCK_UNIT,
                                 .buffer = session.buffer,
                                 .fd = (int)must(open(arguments[0], O_RDONLY), arguments[0])};

    try_reads(&session, arguments[0], good);
    try_limits(&session, good);
    storage_volume_of_file(&volume, good.fd);
    show("register", storage_p2p_register(session.module, &volume));
    show("unregister", storage_p2p_unregister(session.module, volume.device));
}

/* Mostly the sensible value, so that calls get past the first check. */
static uint64_t mutate(uint64_t *state, uint64_t sensible)
{
    static const uint64_t edges[] = {0,
                                     1,
                                     PENSTOCK_UNIT,
                                     BUFFER_BYTES,
                                     INT_MAX,
                                     UINT_MAX,
                                     -(uint64_t)PENSTOCK_UNIT,
                                     LLONG_MAX,
                                     1u << 31,
                                     1ull << 63,
                                     PENSTOCK_MAX_READ};
    uint64_t random = next_random(state);

    switch (random % 24) {
    case 0:
        return edges[next_random(state) % (sizeof(edges) / sizeof(edges[0]))];
    case 1:
        return sensible ^ 1ull << next_random(state) % 64;
    case 2:
        return next_random(state);
    default:
        return sensible;
    }
}

struct fuzzer {
    struct session session;
    uint64_t state;
    uint64_t seed;
    int fd;
    unsigned refused, right, wrong;
};

static void fuzz_read(struct fuzzer *fuzzer)
{
    uint64_t *state = &fuzzer->state;
    struct penstock_read read = {};
    struct penstock_batch batch = {.reads = (uintptr_t)&read, .count = 1};
    struct penstock_completion completion;

    read.file_offset = mutate(state, next_random(state) % 2048 * PENSTOCK_UNIT);
    read.buffer_offset = mutate(state, next_random(state) % 48 * PENSTOCK_UNIT);
    read.length = mutate(state, next_random(state) % 32 * PENSTOCK_UNIT);
    read.buffer = mutate(state, fuzzer->session.buffer);
    read.fd = (int)mutate(state, fuzzer->fd);
    batch.reserved = mutate(state, 0);
    if (ioctl(fuzzer->session.module, PENSTOCK_IOC_SUBMIT, &batch) != 1) {
        fuzzer->refused++;
        return;
    }
    must(storage_p2p_finish(fuzzer->session.module, &completion, true), "collect");
    for (uint32_t at = 0; at < read.length && !completion.status; at += PENSTOCK_UNIT) {
        uint8_t *unit = fuzzer->session.memory + read.buffer_offset + at;

        if (storage_p2p_declined(&completion, at, PENSTOCK_UNIT))
            continue;
        if (has_pattern(unit, fuzzer->seed, read.file_offset + at, PENSTOCK_UNIT))
            fuzzer->right++;
        else
            fuzzer->wrong++;
        memset(unit, POISON, PENSTOCK_UNIT);
    }
    fuzzer->wrong += !is_poison(fuzzer->session.memory, BUFFER_BYTES);
}

/* Any ioctl, on a descriptor of its own, with noise for its argument or for the address of it. */
static void fuzz_ioctl(struct fuzzer *fuzzer, int module)
{
    static const unsigned long commands[] = {PENSTOCK_IOC_VERSION,     PENSTOCK_IOC_REGISTER,
                                             PENSTOCK_IOC_UNREGISTER,  PENSTOCK_IOC_STATUS,
                                             PENSTOCK_IOC_ADD_BUFFER,  PENSTOCK_IOC_SUBMIT,
                                             _IO(PENSTOCK_IOC_TYPE, 0)};
    static uint32_t noise[sizeof(struct penstock_volume) / sizeof(uint32_t)];
    uint64_t *state = &fuzzer->state;
    unsigned long command = commands[next_random(state) % (sizeof(commands) / sizeof(commands[0]))];

    for (size_t i = 0; i < _IOC_SIZE(command) / sizeof(uint32_t); i++)
        noise[i] = mutate(state, next_random(state) % 4);
    /* Odd addresses are in the kernel's half, where the module cannot write into this process. */
    uint64_t address = next_random(state) % 8 ? (uintptr_t)noise : next_random(state) | 1ull << 63;

    fuzzer->refused += ioctl(module, command, address) < 0;
}

void probe_fuzz(char **arguments)
{
    struct fuzzer fuzzer = {.session = open_session(BUFFER_BYTES),
                            .fd = (int)must(open(arguments[0], O_RDONLY), arguments[0]),
                            .seed = parse_size(arguments[1]),
                            .state = parse_size(arguments[2])};
    int module = (int)must(storage_p2p_open(), PENSTOCK_DEVICE);

    for (uint64_t calls = parse_size(arguments[3]); calls > 0; calls--) {
        if (calls % 2)
            fuzz_read(&fuzzer);
        else
            fuzz_ioctl(&fuzzer, module);
    }
    printf("{\"refused\": %u, \"right\": %u, \"wrong\": %u}\n", fuzzer.refused, fuzzer.right,
           fuzzer.wrong);
}
