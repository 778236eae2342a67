#include "storage/mapping.h"

#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS 4093
#define SWEEP_SECONDS 2
#define IDLE_SWEEPS 30

/* A CPU's own prefetching stops at the end of each page. */
#define PREFETCH_BYTES 8192

struct mapping {
    atomic_uint references; /* one is its slot's */
    uint8_t *start;
    size_t length; /* with room for the file to grow */

    /* While the file is mapped, no other can have these. */
    dev_t device;
    ino_t inode;

    _Atomic int64_t bytes_to_read; /* before any is copied */
    atomic_bool is_paid_for;
    unsigned idle_sweeps;
    char path[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping *slots[SLOTS]; /* of two files with one slot, the later is not kept */
static uint64_t budget;
static _Atomic uint64_t spent;

static thread_local sigjmp_buf *volatile escape;

static bool is_of(const struct mapping *mapping, const struct stat *status)
{
    return mapping->device == status->st_dev && mapping->inode == status->st_ino &&
           mapping->length >= (size_t)status->st_size;
}

static struct mapping *map_file(int fd, const struct stat *status)
{
    char link[32];
    char path[PATH_MAX] = "";
    size_t length = (size_t)getpagesize();

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    while (length < (size_t)status->st_size)
        length *= 2;

    ssize_t path_bytes = readlink(link, path, sizeof(path) - 1);
    struct mapping *mapping =
        path_bytes > 0 ? calloc(1, sizeof(*mapping) + (size_t)path_bytes + 1) : NULL;
    void *start = mapping ? mmap(NULL, length, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;

    if (start == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    madvise(start, length, MADV_DONTDUMP);
    mapping->references = 1;
    mapping->start = start;
    mapping->length = length;
    mapping->device = status->st_dev;
    mapping->inode = status->st_ino;
    mapping->bytes_to_read = status->st_size;
    memcpy(mapping->path, path, (size_t)path_bytes);
    return mapping;
}

struct mapping *mapping_acquire(int fd, const struct stat *status)
{
    struct mapping **slot = &slots[(status->st_dev * 613 + status->st_ino) % SLOTS];

    pthread_mutex_lock(&lock);

    struct mapping *mapping = *slot && is_of(*slot, status) ? *slot : map_file(fd, status);
    if (!*slot && budget > 0)
        *slot = mapping;
    if (mapping && mapping == *slot) {
        mapping->references++;
        mapping->idle_sweeps = 0;
    }
    pthread_mutex_unlock(&lock);
    return mapping;
}

void mapping_release(struct mapping *mapping)
{
    if (!mapping || --mapping->references > 0)
        return;
    munmap(mapping->start, mapping->length);
    spent -= mapping->is_paid_for ? mapping->length : 0;
    free(mapping);
}

/* A mapping would keep a deleted file's space on the disk. Only the sweep empties a slot. */
static void sweep(struct mapping **slot)
{
    struct stat status;

    pthread_mutex_lock(&lock);

    struct mapping *mapping = *slot;
    bool is_idle = mapping && mapping->references == 1 && ++mapping->idle_sweeps > IDLE_SWEEPS;
    pthread_mutex_unlock(&lock);
    if (!mapping || (!is_idle && stat(mapping->path, &status) == 0 && status.st_size > 0 &&
                     is_of(mapping, &status)))
        return;

    pthread_mutex_lock(&lock);
    *slot = NULL;
    pthread_mutex_unlock(&lock);
    mapping_release(mapping);
}

/* On a thread of its own, since unmapping takes about 10 ms for each gigabyte. */
static void *keep_sweeping(void *)
{
    for (;;) {
        sleep(SWEEP_SECONDS);
        for (unsigned i = 0; i < SLOTS; i++)
            sweep(&slots[i]);
    }
    return NULL;
}

static void abandon_copy(int number)
{
    if (escape)
        siglongjmp(*escape, 1);
    signal(number, SIG_DFL);
    raise(number);
}

int mappings_start_keeping(uint64_t bytes)
{
    pthread_t thread;

    budget = bytes;
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = abandon_copy, .sa_flags = SA_NODEFER},
              NULL);
    return -pthread_create(&thread, NULL, keep_sweeping, NULL);
}

bool mapping_is_resident(const struct mapping *mapping, uint64_t offset)
{
    unsigned char in_core = 0;

    mincore(mapping->start + offset - offset % (uint64_t)getpagesize(), 1, &in_core);
    return in_core & 1;
}

static bool pay_for(struct mapping *mapping, size_t bytes)
{
    if (atomic_fetch_sub(&mapping->bytes_to_read, (int64_t)bytes) > 0 ||
        spent + mapping->length > budget)
        return false;
    if (!atomic_exchange(&mapping->is_paid_for, true))
        spent += mapping->length;
    return true;
}

/* Ordinary stores, even for a GPU: those that go around the caches halve a core's rate. */
static void copy_with_prefetching(uint8_t *to, const uint8_t *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += MAPPING_COPY_UNIT) {
        __builtin_prefetch(from + at + PREFETCH_BYTES, 0, 2);
        memcpy(to + at, from + at, MAPPING_COPY_UNIT);
    }
}

bool mapping_copy(struct mapping *mapping, void *to, size_t bytes, uint64_t offset)
{
    sigjmp_buf fault;

    if (!mapping->is_paid_for && !pay_for(mapping, bytes))
        return false;
    if (sigsetjmp(fault, false)) {
        escape = NULL;
        return false;
    }
    escape = &fault;
    atomic_signal_fence(memory_order_seq_cst);
    copy_with_prefetching(to, mapping->start + offset, bytes);
    atomic_signal_fence(memory_order_seq_cst);
    escape = NULL;
    return true;
}
