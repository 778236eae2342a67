/*
 * The messages between a backend and the engine, over a SOCK_SEQPACKET unix socket.
 *
 * On accepting a connection the engine sends a greeting with the descriptor of a shared arena.
 * The backend then runs one scan at a time: any number of chunk requests, each answered by exactly
 * one reply in any order, then an end request. Closing the socket cancels everything.
 */
#ifndef PENSTOCK_PROTOCOL_MESSAGE_H
#define PENSTOCK_PROTOCOL_MESSAGE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "protocol/program.h"
#include "protocol/result.h"

#define PS_PROTOCOL_VERSION 1

/* The line that the engine prints once it accepts connections. Its other lines are for the log. */
#define PS_READY_LINE "ready"

/* A slot belongs to the engine from a request until its reply, and otherwise to the backend. */
#define PS_ARENA_SLOTS 128u

struct ps_slot {
    uint8_t pages[PS_CHUNK_PAGES][PS_PAGE_BYTES]; /* those that the backend copied */
    union {
        uint8_t program[PS_MAX_PROGRAM_BYTES]; /* on the way in */
        struct ps_result result;               /* on the way out */
    };
};

struct ps_arena {
    struct ps_slot slots[PS_ARENA_SLOTS];
};

enum ps_device {
    PS_DEVICE_CPU,
    PS_DEVICE_GPU,
    PS_DEVICE_COUNT,
};

enum ps_read_path {
    PS_READ_AUTO,
    PS_READ_P2P,
    PS_READ_DIRECT,
    PS_READ_PAGE_CACHE,
    PS_READ_PATH_COUNT,
};

enum ps_page_source {
    PS_SOURCE_FILE,   /* the engine reads and verifies it */
    PS_SOURCE_COPIED, /* in the slot, with the line pointers of invisible tuples cleared */
    PS_SOURCE_UNREAD, /* set by the engine when a read fails */
};

#define PS_TEXT_BYTES 200

struct ps_device_info {
    char name[PS_TEXT_BYTES];
    char problem[PS_TEXT_BYTES]; /* empty if the device can be used */
    uint64_t memory_total;
    uint64_t memory_used;
};

struct ps_greeting {
    uint32_t version;
    uint32_t threads;
    uint32_t connections; /* besides this one */
    uint32_t open_files;  /* relation segments */
    struct ps_device_info devices[PS_DEVICE_COUNT];
};

enum ps_request_type {
    PS_REQUEST_CHUNK,
    PS_REQUEST_END, /* answer the queued chunks as cancelled; forget the program and the file */
};

/*
 * A chunk request may carry a descriptor, and its slot may hold a program. Each replaces the
 * scan's current one, for this request and those after it.
 */
struct ps_request {
    uint8_t type;
    uint8_t device;
    uint8_t read_path;
    uint8_t verify_checksums;
    uint32_t slot;
    uint32_t program_bytes;
    uint32_t first_block; /* within the relation: checksums cover it */
    uint32_t file_block;  /* the same block, within the segment file */
    uint32_t page_count;
    uint32_t relation_blocks;
    uint8_t sources[PS_CHUNK_PAGES];
};

enum ps_reply_status {
    PS_REPLY_DONE,
    PS_REPLY_CANCELLED,
    PS_REPLY_NO_READ_PATH, /* the named read path cannot be used, for the reason in `problem` */
};

struct ps_reply {
    uint32_t slot;
    uint8_t status;
    uint8_t read_path; /* the one that was used */
    uint64_t read_ns;
    uint64_t device_ns;
    char problem[PS_TEXT_BYTES];
};

/* Returns NULL if the request is well formed, else why not. */
const char *ps_request_validate(const struct ps_request *request);

/* Neither call blocks. `fd` is a descriptor that travels with the message, or -1. */
int ps_send(int socket, const void *message, size_t bytes, int fd);

/* Returns 0, or -EAGAIN, -EPIPE at end of file, -EBADMSG for the wrong size, or another -errno. */
int ps_receive(int socket, void *message, size_t bytes, int *fd);

#endif
