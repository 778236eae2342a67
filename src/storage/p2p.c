#include "storage/p2p.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/dma-heap.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static int checked(long result)
{
    return result < 0 ? -errno : (int)result;
}

int storage_p2p_open(void)
{
    int module = checked(open(PENSTOCK_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC));

    if (module < 0 || ioctl(module, PENSTOCK_IOC_VERSION) == PENSTOCK_ABI_VERSION)
        return module;
    close(module);
    return -EPROTO;
}

const char *storage_p2p_explain(int error)
{
    switch (-error) {
    case ENOENT:
        return "the kernel module is not loaded: there is no " PENSTOCK_DEVICE;
    case EACCES:
        return "this user may not open " PENSTOCK_DEVICE;
    case EPROTO:
        return "the kernel module is from another version of pg_penstock than this program";
    case EPERM:
        return "only root may register volumes";
    case ENODEV:
        return "the volume is not registered: run \"penstock register\" as root";
    case ESTALE:
        return "the volume has changed since it was registered: run \"penstock register\" as root";
    case EOPNOTSUPP:
        return "the file is journalled, encrypted, reflinked or otherwise not in plain blocks";
    case ENXIO:
        return "the GPU's driver refused to map its memory for a drive";
    default:
        return strerror(-error);
    }
}

static int open_guards(struct penstock_volume *spec, const struct storage_volume *volume)
{
    for (; spec->guard_count < volume->fact_count; spec->guard_count++) {
        const struct storage_fact *fact = &volume->facts[spec->guard_count];
        struct penstock_guard *guard = &spec->guards[spec->guard_count];
        char path[PATH_MAX];

        snprintf(path, sizeof(path), STORAGE_SYSFS "/%s", fact->path);
        memcpy(guard->text, fact->text, sizeof(guard->text));
        guard->fd = open(path, O_RDONLY | O_CLOEXEC);
        if (guard->fd < 0)
            return errno == ENOENT ? -ESTALE : -errno;
    }
    return 0;
}

int storage_p2p_register(int module, const struct storage_volume *volume)
{
    struct penstock_volume spec = {.major = major(volume->device),
                                   .minor = minor(volume->device),
                                   .geometry = volume->geometry};
    int error = open_guards(&spec, volume);

    for (unsigned i = 0; i < volume->geometry.member_count; i++)
        spec.drives[i] = volume->drives[i].identity;
    if (!error)
        error = checked(ioctl(module, PENSTOCK_IOC_REGISTER, &spec));
    for (unsigned i = 0; i < spec.guard_count; i++)
        close(spec.guards[i].fd);
    return error;
}

static struct penstock_device_number device_number(dev_t device)
{
    return (struct penstock_device_number){major(device), minor(device)};
}

int storage_p2p_unregister(int module, dev_t device)
{
    struct penstock_device_number number = device_number(device);

    return checked(ioctl(module, PENSTOCK_IOC_UNREGISTER, &number));
}

int storage_p2p_status(int module, dev_t device, struct penstock_status *status)
{
    status->device = device_number(device);
    return checked(ioctl(module, PENSTOCK_IOC_STATUS, status));
}

int storage_p2p_add_buffer(int module, int dmabuf)
{
    return checked(ioctl(module, PENSTOCK_IOC_ADD_BUFFER, (unsigned long)dmabuf));
}

int storage_p2p_start(int module, const struct penstock_read *read)
{
    struct penstock_batch batch = {.reads = (uintptr_t)read, .count = 1};

    return ioctl(module, PENSTOCK_IOC_SUBMIT, &batch) < 0 ? -errno : 0;
}

int storage_p2p_finish(int module, struct penstock_completion *completion, bool wait)
{
    struct pollfd readable = {.fd = module, .events = POLLIN};

    while (read(module, completion, sizeof(*completion)) < 0) {
        if (errno != EAGAIN || !wait)
            return -errno;
        poll(&readable, 1, -1);
    }
    return 0;
}

bool storage_p2p_declined(const struct penstock_completion *completion, size_t offset, size_t bytes)
{
    for (size_t unit = offset / PENSTOCK_UNIT; unit * PENSTOCK_UNIT < offset + bytes; unit++)
        if (completion->declined[unit / 64] >> unit % 64 & 1)
            return true;
    return false;
}

int storage_dma_heap_allocate(const char *heap, size_t bytes, uint8_t **memory)
{
    struct dma_heap_allocation_data request = {.len = bytes, .fd_flags = O_RDWR | O_CLOEXEC};
    int fd = checked(open(heap, O_RDONLY | O_CLOEXEC));

    if (fd < 0)
        return fd;

    int error = checked(ioctl(fd, DMA_HEAP_IOCTL_ALLOC, &request));

    close(fd);
    if (error < 0)
        return error;
    fd = (int)request.fd;
    *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (*memory != MAP_FAILED)
        return fd;
    error = -errno;
    close(fd);
    return error;
}
