/* Reads a whole file, several requests at a time, and prints what became of its units. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

struct pass {
    struct session session;
    struct penstock_read reads[PENSTOCK_MAX_READS];
    uint64_t seed;
    uint64_t next_offset;
    uint64_t size;
    unsigned right, wrong, declined, failed;
    int error;
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool start_next(struct pass *pass, struct penstock_read *read)
{
    if (pass->next_offset >= pass->size)
        return false;
    read->file_offset = pass->next_offset;
    read->length = MIN(read->length, pass->size - pass->next_offset);
    pass->next_offset += read->length;
    if (pass->seed)
        memset(pass->session.memory + read->buffer_offset, POISON, read->length);
    must(storage_p2p_start(pass->session.module, read), "submit");
    return true;
}

static void tally(struct pass *pass, const struct penstock_completion *completion)
{
    const struct penstock_read *read = &pass->reads[completion->tag];
    const uint8_t *memory = pass->session.memory + read->buffer_offset;

    if (completion->status)
        pass->error = -completion->status;
    for (uint32_t at = 0; at < read->length; at += PENSTOCK_UNIT) {
        if (completion->status)
            pass->failed++;
        else if (storage_p2p_declined(completion, at, PENSTOCK_UNIT))
            pass->declined++;
        else if (!pass->seed ||
                 has_pattern(memory + at, pass->seed, read->file_offset + at, PENSTOCK_UNIT))
            pass->right++;
        else
            pass->wrong++;
    }
    /* The unit after each request's place must never be touched. */
    pass->wrong += pass->seed && read->file_offset + read->length < pass->size &&
                   !is_poison(memory + read->length, PENSTOCK_UNIT);
}

void probe_read(char **arguments)
{
    uint32_t length = arguments[2] ? parse_size(arguments[2]) : 2u << 20;
    uint32_t depth = arguments[2] && arguments[3] ? parse_size(arguments[3]) : 4;
    int fd = (int)must(open(arguments[0], O_RDONLY), arguments[0]);
    struct pass pass = {.session = open_session((size_t)depth * (length + PENSTOCK_UNIT)),
                        .seed = parse_size(arguments[1]),
                        .size = roundup(lseek(fd, 0, SEEK_END), PENSTOCK_UNIT)};
    double started = now();
    unsigned running = 0;

    for (uint32_t i = 0; i < MIN(depth, PENSTOCK_MAX_READS); i++) {
        pass.reads[i] = (struct penstock_read){.tag = i,
                                               .buffer_offset = i * (length + PENSTOCK_UNIT),
                                               .length = length,
                                               .buffer = pass.session.buffer,
                                               .fd = fd};
        running += start_next(&pass, &pass.reads[i]);
    }
    while (running > 0) {
        struct penstock_completion completion;

        must(storage_p2p_finish(pass.session.module, &completion, true), "collect");
        tally(&pass, &completion);
        running -= !start_next(&pass, &pass.reads[completion.tag]);
    }
    printf("{\"right\": %u, \"wrong\": %u, \"declined\": %u, \"failed\": %u, \"error\": \"%s\", "
           "\"seconds\": %.3f}\n",
           pass.right, pass.wrong, pass.declined, pass.failed,
           pass.error ? strerrorname_np(pass.error) : "", now() - started);
}
