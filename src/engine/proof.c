#include "engine/proof.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/host.h"
#include "storage/extents.h"

/* What the memory holds before a trial, so that pages left there earlier prove nothing. */
#define POISON 0xA5

/* A reset can fail a few reads of a sound pair. */
#define MAX_FAILED_TRIALS 16

#define MAX_VERDICTS (PENSTOCK_MAX_VOLUMES * PS_MAX_DEVICES)

struct verdict {
    dev_t volume;
    uint64_t registration;
    unsigned device;
    uint32_t unproven; /* a bit for each member */
    unsigned failed_trials;
    int logged_error;
    char problem[PS_TEXT_BYTES]; /* empty unless it has failed */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct verdict verdicts[MAX_VERDICTS];

/* Forgetting a verdict only means proving again. */
static struct verdict *lock_verdict(dev_t volume, unsigned device)
{
    static unsigned next;

    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < MAX_VERDICTS; i++)
        if (verdicts[i].volume == volume && verdicts[i].device == device)
            return &verdicts[i];

    struct verdict *verdict = &verdicts[next++ % MAX_VERDICTS];

    *verdict = (struct verdict){.volume = volume, .device = device, .unproven = UINT32_MAX};
    return verdict;
}

static struct verdict *lock_verdict_of(const struct peer_read *read)
{
    return lock_verdict(storage_file_device(read->file), read->memory->device);
}

bool proof_failed(dev_t volume, const struct penstock_status *status, unsigned device,
                  char problem[PS_TEXT_BYTES])
{
    struct verdict *verdict = lock_verdict(volume, device);

    if (verdict->registration != status->volume)
        *verdict = (struct verdict){.volume = volume,
                                    .device = device,
                                    .registration = status->volume,
                                    .unproven = UINT32_MAX >> (32 - status->member_count)};
    memcpy(problem, verdict->problem, PS_TEXT_BYTES);
    pthread_mutex_unlock(&lock);
    return problem[0];
}

static uint8_t *expected_bytes(const struct peer_read *read)
{
    return (uint8_t *)read->memory->buffer->input.pages + read->first_byte;
}

/* Through the page cache, read-ahead would make the rest of the file look worth reading there. */
static bool read_ordinarily(const struct peer_read *read, uint8_t *to)
{
    return pread(storage_file_direct_fd(read->file), to, read->bytes, (off_t)read->file_offset) ==
           (ssize_t)read->bytes;
}

void proof_prepare(struct peer_read *read)
{
    bool unproven = lock_verdict_of(read)->unproven;

    pthread_mutex_unlock(&lock);
    read->on_trial = false;
    if (!unproven)
        return;
    memset(expected_bytes(read), POISON, read->bytes);
    peer_memory_copy(read->memory, read->memory->pages + read->first_byte, expected_bytes(read),
                     read->bytes, true);
    read->on_trial = read_ordinarily(read, expected_bytes(read));
}

enum outcome {
    NOT_TRIED,
    ARRIVED,
    WRONG,
};

/* On WRONG, `at` is the offset in the read of a unit that differs. */
static enum outcome compare(const struct peer_read *read,
                            const struct penstock_completion *completion, size_t *at)
{
    const uint8_t *expected = expected_bytes(read);
    uint8_t *got = aligned_alloc(BUFFER_ALIGN, read->bytes);
    enum outcome outcome = ARRIVED;

    if (!got)
        return NOT_TRIED;
    peer_memory_copy(read->memory, got, read->memory->pages + read->first_byte, read->bytes, true);
    for (*at = 0; *at < read->bytes; *at += PENSTOCK_UNIT)
        if (!storage_p2p_declined(completion, *at, PENSTOCK_UNIT) &&
            memcmp(got + *at, expected + *at, PENSTOCK_UNIT) != 0)
            break;
    /* The drive is to blame only if nobody wrote to that part of the file meanwhile. */
    if (*at < read->bytes)
        outcome =
            read_ordinarily(read, got) && memcmp(got + *at, expected + *at, PENSTOCK_UNIT) == 0
                ? WRONG
                : NOT_TRIED;
    free(got);
    return outcome;
}

/* Names the drive that holds an offset of the read, or else its volume. */
static void name_drive(const struct peer_read *read, size_t at, char name[PENSTOCK_NAME_BYTES])
{
    struct storage_volume volume;
    struct storage_map map;
    struct storage_run run;
    int fd = storage_file_fd(read->file);
    bool found = storage_volume_of_file(&volume, fd) && at < read->bytes &&
                 storage_map_begin(&map, &volume, fd, read->file_offset + at) == 0 &&
                 storage_map_next(&map, &run) > 0 && run.drive;

    memcpy(name, found ? run.drive->name : volume.name, PENSTOCK_NAME_BYTES);
}

static void condemn(struct verdict *verdict, const struct peer_read *read, size_t at,
                    const char *reason)
{
    char name[PENSTOCK_NAME_BYTES];

    if (verdict->problem[0])
        return;
    name_drive(read, at, name);
    snprintf(verdict->problem, sizeof(verdict->problem), "%s failed its trial: %s", name, reason);
    host_log("peer-to-peer reads are off until the volume is registered again: %s",
             verdict->problem);
}

static void note_error(struct verdict *verdict, const struct peer_read *read, int error)
{
    char name[PENSTOCK_NAME_BYTES];

    if (error == -ENXIO)
        condemn(verdict, read, SIZE_MAX, storage_p2p_explain(error));
    else if (error == -EIO && read->on_trial && ++verdict->failed_trials == MAX_FAILED_TRIALS)
        condemn(verdict, read, SIZE_MAX, "its reads into the GPU fail, and ordinary ones do not");
    else if (error != verdict->logged_error) {
        verdict->logged_error = error;
        name_drive(read, SIZE_MAX, name);
        host_log("a peer-to-peer read from %s gave way to an ordinary one: %s", name,
                 storage_p2p_explain(error));
    }
}

static void note_proven(struct verdict *verdict, const struct peer_read *read, uint32_t members)
{
    char name[PENSTOCK_NAME_BYTES];
    bool was_unproven = verdict->unproven;

    verdict->unproven &= ~members;
    if (!was_unproven || verdict->unproven)
        return;
    name_drive(read, SIZE_MAX, name);
    host_log("every drive of %s has passed its peer-to-peer trial", name);
}

bool proof_accepts(const struct peer_read *read, const struct penstock_completion *completion)
{
    size_t at = 0;
    enum outcome outcome =
        read->on_trial && !completion->status ? compare(read, completion, &at) : NOT_TRIED;
    struct verdict *verdict = lock_verdict_of(read);
    bool current = verdict->registration == completion->volume;

    if (completion->status)
        note_error(verdict, read, completion->status);
    else if (current && outcome == WRONG)
        condemn(verdict, read, at,
                "what it wrote did not reach the GPU's memory (see \"penstock doctor\")");
    else if (current && outcome == ARRIVED)
        note_proven(verdict, read, completion->members);

    bool accepted = current && !completion->status && !verdict->problem[0] &&
                    !(completion->members & verdict->unproven);

    pthread_mutex_unlock(&lock);
    return accepted;
}
