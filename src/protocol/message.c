#include "protocol/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

const char *ps_request_validate(const struct ps_request *request)
{
    if (request->type == PS_REQUEST_END)
        return NULL;
    if (request->type != PS_REQUEST_CHUNK)
        return "unknown request type";
    if (request->device >= PS_DEVICE_COUNT || request->read_path >= PS_READ_PATH_COUNT)
        return "unknown device or read path";
    if (request->slot >= PS_ARENA_SLOTS)
        return "slot out of range";
    if (request->program_bytes > PS_MAX_PROGRAM_BYTES)
        return "program too large";
    if (request->page_count == 0 || request->page_count > PS_CHUNK_PAGES)
        return "page count out of range";
    for (uint32_t i = 0; i < request->page_count; i++)
        if (request->sources[i] > PS_SOURCE_COPIED)
            return "unknown page source";
    return NULL;
}

int ps_send(int socket, const void *message, size_t bytes, int fd)
{
    struct iovec payload = {.iov_base = (void *)message, .iov_len = bytes};
    struct msghdr packet = {.msg_iov = &payload, .msg_iovlen = 1};
    union descriptor_space control = {.bytes = {0}};

    if (fd >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        packet.msg_control = &control;
        packet.msg_controllen = sizeof(control);
    }
    return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int ps_receive(int socket, void *message, size_t bytes, int *fd)
{
    struct iovec payload = {.iov_base = message, .iov_len = bytes};
    struct msghdr packet = {.msg_iov = &payload, .msg_iovlen = 1};
    union descriptor_space control;

    if (fd) {
        *fd = -1;
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_LEN(sizeof(*fd)); /* unpadded: a second one must not fit */
    }
    ssize_t received = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received <= 0)
        return received < 0 ? -errno : -EPIPE;
    if (fd && CMSG_FIRSTHDR(&packet))
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    if ((size_t)received == bytes && !(packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return 0;
    if (fd && *fd >= 0) {
        close(*fd);
        *fd = -1;
    }
    return -EBADMSG;
}
