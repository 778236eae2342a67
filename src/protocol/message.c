#include "protocol/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static const char *check_pieces(const struct ps_request *request)
{
    const struct ps_cache_key *key = &request->cache;
    uint64_t end = (uint64_t)request->first_block + request->page_count;

    if (key->piece_blocks == 0 || key->piece_blocks > PS_CHUNK_PAGES || request->page_count == 0 ||
        end > UINT32_MAX ||
        request->first_block / PS_REGION_BLOCKS != (end - 1) / PS_REGION_BLOCKS ||
        (end - 1) / key->piece_blocks - request->first_block / key->piece_blocks >=
            (request->type == PS_REQUEST_LOOKUP ? PS_LOOKUP_PIECES : 1))
        return "bad pieces";
    return NULL;
}

static const char *check_chunk(const struct ps_request *request)
{
    if (request->page_count == 0 || request->page_count > PS_CHUNK_PAGES)
        return "page count out of range";
    for (uint32_t i = 0; i < request->page_count; i++)
        if (request->sources[i] >= PS_SOURCE_UNREAD)
            return "unknown page source";
    return ps_mask_is_empty(&request->to_cache) ? NULL : check_pieces(request);
}

static const char *check_table(const struct ps_table_request *table, uint8_t type)
{
    const struct ps_table_shape *shape = &table->shape;

    if (table->number >= PS_MAX_TABLES || table->area >= PS_AREA_COUNT ||
        table->bytes > PS_CHUNK_BYTES)
        return "bad table request";
    if (type == PS_REQUEST_SHAPE &&
        (shape->record_capacity > PS_MAX_RECORDS || shape->string_capacity > PS_MAX_STRING_BYTES ||
         shape->cell_count > PS_REGISTERS || shape->key_count > shape->cell_count ||
         shape->word_count > PS_MAX_WORDS || table->records > shape->record_capacity ||
         table->string_bytes > shape->string_capacity ||
         (shape->is_grouped && shape->record_capacity == 0)))
        return "bad table shape";
    return NULL;
}

const char *ps_request_validate(const struct ps_request *request)
{
    if (request->type >= PS_REQUEST_TYPES)
        return "unknown request type";
    if (request->device >= PS_MAX_DEVICES || request->read_path >= PS_READ_PATH_COUNT)
        return "unknown device or read path";
    if (request->slot >= PS_ARENA_SLOTS)
        return "slot out of range";
    if (request->program_bytes > PS_MAX_PROGRAM_BYTES)
        return "program too large";
    if (!memchr(request->cache.file.path, '\0', sizeof(request->cache.file.path)))
        return "path too long";

    switch (request->type) {
    case PS_REQUEST_CHUNK:
        return check_chunk(request);
    case PS_REQUEST_LOOKUP:
        return check_pieces(request);
    case PS_REQUEST_SHAPE:
    case PS_REQUEST_READ:
    case PS_REQUEST_WRITE:
    case PS_REQUEST_INDEX:
        return check_table(&request->table, request->type);
    default:
        return NULL;
    }
}

int ps_send(int socket, const void *message, size_t bytes, int fd)
{
    struct iovec payload = {.iov_base = (void *)message, .iov_len = bytes};
    struct msghdr packet = {.msg_iov = &payload, .msg_iovlen = 1};
    union descriptor_space control = {.bytes = {}};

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
