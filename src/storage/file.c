#include "storage/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/mapping.h"

#define RESIDENCY_PROBES 4
#define REMEMBERED_FILES 4093

/* A page fault maps this much, which a shorter read would not repay. */
#define LEAST_COPY_BYTES 65536

struct storage_file {
    atomic_uint references;
    int fd;
    int direct_fd;
    struct mapping *mapping;
    size_t size;
    dev_t device;
    uint64_t identity;
    bool was_cold;        /* for the previous scan */
    atomic_bool bypassed; /* by this one */
    atomic_bool warming;
};

static atomic_uint open_files;

/* The identities of files whose last scan was cold. A collision only forgets one. */
static _Atomic uint64_t cold_files[REMEMBERED_FILES];

static _Atomic uint64_t *cold_entry(const struct storage_file *file)
{
    return &cold_files[file->identity % REMEMBERED_FILES];
}

/* O_DIRECT belongs to the open file, so the two ways of reading need one each. */
static int reopen_direct(int fd)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    int direct_fd = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
    return direct_fd < 0 ? -errno : direct_fd;
}

struct storage_file *storage_file_open(int fd)
{
    struct stat status;
    struct storage_file *file = fstat(fd, &status) == 0 ? calloc(1, sizeof(*file)) : NULL;

    if (!file) {
        close(fd);
        return NULL;
    }
    file->references = 1;
    file->fd = fd;
    file->direct_fd = reopen_direct(fd);
    file->size = (size_t)status.st_size;
    file->device = status.st_dev;
    file->mapping = mapping_acquire(fd, &status);
    file->identity = (uint64_t)status.st_dev << 40 ^ status.st_ino;
    file->was_cold = *cold_entry(file) == file->identity;
    open_files++;
    return file;
}

struct storage_file *storage_file_retain(struct storage_file *file)
{
    if (file)
        file->references++;
    return file;
}

void storage_file_release(struct storage_file *file)
{
    if (!file || --file->references > 0)
        return;
    if (file->warming)
        *cold_entry(file) = 0;
    else if (file->bypassed)
        *cold_entry(file) = file->identity;
    mapping_release(file->mapping);
    if (file->direct_fd >= 0)
        close(file->direct_fd);
    close(file->fd);
    free(file);
    open_files--;
}

unsigned storage_open_files(void)
{
    return open_files;
}

size_t storage_file_read(struct storage_file *file, void *buffer, size_t bytes, uint64_t offset)
{
    ssize_t got = pread(file->fd, buffer, bytes, (off_t)offset);

    return got < 0 ? 0 : (size_t)got;
}

static bool is_mapped(const struct storage_file *file, uint64_t offset, size_t bytes)
{
    return file->mapping && offset + bytes <= file->size;
}

size_t storage_file_read_resident(struct storage_file *file, void *buffer, size_t bytes,
                                  uint64_t offset)
{
    return bytes >= LEAST_COPY_BYTES && is_mapped(file, offset, bytes) &&
                   mapping_copy(file->mapping, buffer, bytes, offset)
               ? bytes
               : storage_file_read(file, buffer, bytes, offset);
}

int storage_file_fd(const struct storage_file *file)
{
    return file->fd;
}

dev_t storage_file_device(const struct storage_file *file)
{
    return file->device;
}

int storage_file_direct_fd(const struct storage_file *file)
{
    return file->direct_fd;
}

/* Samples, since asking about every page would cost 5% of reading them. */
bool storage_file_is_resident(const struct storage_file *file, uint64_t offset, size_t bytes)
{
    int resident = 0;

    if (!is_mapped(file, offset, bytes))
        return true;
    for (size_t probe = 0; probe < RESIDENCY_PROBES; probe++)
        resident += mapping_is_resident(file->mapping,
                                        offset + bytes * (2 * probe + 1) / RESIDENCY_PROBES / 2);
    return resident > RESIDENCY_PROBES / 2;
}

bool storage_file_should_bypass_cache(struct storage_file *file, bool fits_in_memory)
{
    if (file->was_cold && fits_in_memory) {
        file->warming = true;
        return false;
    }
    file->bypassed = true;
    return true;
}
