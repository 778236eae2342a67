#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "probe.h"

#define WRITE_BYTES (2u << 20)

long must(long result, const char *what)
{
    if (result >= 0)
        return result;
    fprintf(stderr, "lab-probe: %s: %s\n", what, strerror(result == -1 ? errno : (int)-result));
    exit(1);
}

uint64_t parse_size(const char *text)
{
    char *unit;
    uint64_t number = strtoull(text, &unit, 10);

    return number << (*unit == 'K' ? 10 : *unit == 'M' ? 20 : 0);
}

uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state ^ *state >> 32;
}

struct session open_session(size_t bytes)
{
    struct session session = {.module = (int)must(storage_p2p_open(), PENSTOCK_DEVICE)};

    session.dmabuf = (int)must(storage_dma_heap_allocate(HEAP, bytes, &session.memory), HEAP);
    session.buffer = must(storage_p2p_add_buffer(session.module, session.dmabuf), "add a buffer");
    memset(session.memory, POISON, bytes);
    return session;
}

static void write_pattern(uint8_t *to, uint64_t seed, uint64_t offset, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 8)
        *(uint64_t *)(to + i) = seed << 48 | (offset + i);
}

bool has_pattern(const uint8_t *at, uint64_t seed, uint64_t offset, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 8)
        if (*(const uint64_t *)(at + i) != (seed << 48 | (offset + i)))
            return false;
    return true;
}

bool is_poison(const uint8_t *at, size_t bytes)
{
    return at[0] == POISON && memcmp(at, at + 1, bytes - 1) == 0;
}

static void fill(char **arguments, int flags)
{
    static alignas(PENSTOCK_UNIT) uint8_t block[WRITE_BYTES];
    int fd = (int)must(open(arguments[0], O_WRONLY | O_CREAT | flags, 0644), arguments[0]);
    uint64_t size = parse_size(arguments[1]);

    for (uint64_t offset = 0; offset < size; offset += WRITE_BYTES) {
        write_pattern(block, parse_size(arguments[2]), offset, WRITE_BYTES);
        must(write(fd, block, MIN(WRITE_BYTES, size - offset)), "write");
    }
}

static void probe_fill(char **arguments)
{
    fill(arguments, O_DIRECT);
}

static void probe_dirty(char **arguments)
{
    fill(arguments, 0);
}

/* Cuts slices out of a longer allocation, which leaves gaps whatever the allocator does. */
static void probe_scatter(char **arguments)
{
    int fd = (int)must(open(arguments[0], O_WRONLY | O_CREAT | O_TRUNC, 0644), arguments[0]);
    off_t size = (off_t)parse_size(arguments[1]);
    off_t block = arguments[2] ? (off_t)parse_size(arguments[2]) : PENSTOCK_UNIT;
    off_t longest = size / 100 / block + 1;
    off_t allocated = size + size / 8 + (8 << 20);
    uint64_t state = (uint64_t)size;

    must(fallocate(fd, 0, 0, allocated), "fallocate");
    for (off_t at = size; (at -= (off_t)(next_random(&state) % longest + 1) * block) > 0;) {
        off_t gap = (off_t)(next_random(&state) % 3 + 1) * block;

        must(fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, at, gap), "collapse");
    }
    must(ftruncate(fd, size), "truncate");
}

static const struct {
    const char *name;
    void (*run)(char **arguments);
    int least;
    const char *usage;
} commands[] = {
    {"fill", probe_fill, 3, "FILE SIZE SEED: writes the pattern with O_DIRECT"},
    {"dirty", probe_dirty, 3, "FILE SIZE SEED: writes it to the page cache"},
    {"scatter", probe_scatter, 2, "FILE SIZE [BLOCK]: allocates a file in about 200 extents"},
    {"read", probe_read, 2, "FILE SEED [LENGTH [DEPTH]]: reads it all; seed 0 checks nothing"},
    {"refusals", probe_refusals, 1, "FILE: prints the error for each kind of bad request"},
    {"fuzz", probe_fuzz, 4, "FILE SEED RANDOM_SEED CALLS: makes ioctls with random arguments"},
};

int main(int argc, char **argv)
{
    size_t count = sizeof(commands) / sizeof(commands[0]);

    for (size_t i = 0; i < count; i++) {
        if (argc - 2 >= commands[i].least && strcmp(argv[1], commands[i].name) == 0) {
            commands[i].run(argv + 2);
            return 0;
        }
    }
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "lab-probe %s %s\n", commands[i].name, commands[i].usage);
    return 2;
}
