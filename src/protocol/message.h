/*
 * The messages between a backend and the engine, over a SOCK_SEQPACKET unix socket.
 *
 * On accepting a connection the engine sends a greeting with the descriptor of a shared arena.
 * The backend then runs one scan at a time: any number of requests, each answered by exactly one
 * reply in any order, then an end request. Closing the socket cancels everything.
 */
#ifndef PENSTOCK_PROTOCOL_MESSAGE_H
#define PENSTOCK_PROTOCOL_MESSAGE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "protocol/cache.h"
#include "protocol/program.h"
#include "protocol/result.h"

/* Raise it with any change of meaning: ps_version() notices only sizes and operators by itself. */
#define PS_PROTOCOL_VERSION 3

/* The line that the engine prints once it accepts connections. Its other lines are for the log. */
#define PS_READY_LINE "ready"

/* Waking a thread takes as long as a brief request, so whoever awaits one first polls this long. */
#define PS_POLL_NS 500000

/* A slot belongs to the engine from a request until its reply, and otherwise to the backend. */
#define PS_ARENA_SLOTS 128u

#define PS_PHRASE_BYTES 1024

struct ps_route {
    uint8_t peer_to_peer; /* else through RAM */
    char drives[PS_PHRASE_BYTES];
    char path[PS_PHRASE_BYTES];
    char reason[PS_PHRASE_BYTES];
};

struct ps_slot {
    union {
        uint8_t pages[PS_CHUNK_PAGES][PS_PAGE_BYTES]; /* those that the backend copied */
        uint8_t bytes[PS_CHUNK_BYTES];                /* for or from a table */
        struct ps_lookup lookup;
        struct ps_route route;
        struct ps_cache_entry entries[PS_CACHE_ENTRIES_AT_ONCE];
        struct ps_zone zones[PS_ZONES_AT_ONCE];
    };
    union {
        uint8_t program[PS_MAX_PROGRAM_BYTES]; /* on the way in */
        struct ps_result result;               /* on the way out */
    };
};

struct ps_arena {
    struct ps_slot slots[PS_ARENA_SLOTS];
};

/* The kinds of device. Devices are numbered likewise, with further GPUs after the first. */
enum ps_device {
    PS_DEVICE_CPU,
    PS_DEVICE_GPU,
    PS_DEVICE_COUNT,
};

#define PS_MAX_GPUS 16u
#define PS_MAX_DEVICES (PS_DEVICE_GPU + PS_MAX_GPUS)

enum ps_read_path {
    PS_READ_AUTO,
    PS_READ_P2P,
    PS_READ_DIRECT,
    PS_READ_PAGE_CACHE,
    PS_READ_PATH_COUNT,
};

enum ps_page_source {
    PS_SOURCE_FILE,    /* the engine reads and verifies it */
    PS_SOURCE_COPIED,  /* in the slot, with the line pointers of invisible tuples cleared */
    PS_SOURCE_SKIPPED, /* not wanted */
    PS_SOURCE_UNREAD,  /* set by the engine when a read fails */
};

#define PS_TEXT_BYTES 200
#define PS_ADDRESS_BYTES 32

struct ps_device_info {
    char name[PS_TEXT_BYTES];
    char problem[PS_TEXT_BYTES];    /* empty if the device can be used */
    char address[PS_ADDRESS_BYTES]; /* a GPU's, on PCI */
    uint64_t memory_total;
    uint64_t memory_used;
};

struct ps_greeting {
    uint32_t threads;
    uint32_t connections;   /* besides this one */
    uint32_t open_files;    /* relation segments */
    uint32_t needs_routing; /* else the first usable GPU serves every table */
    uint32_t device_count;  /* it includes at least one GPU, if only to say what is missing */
    struct ps_device_info devices[PS_MAX_DEVICES];
};

enum ps_request_type {
    PS_REQUEST_CHUNK,  /* run the program on some pages */
    PS_REQUEST_LOOKUP, /* run it on whatever the cache holds of some pieces */
    PS_REQUEST_END,    /* answer what is queued as cancelled; forget program, file and tables */

    /* Tables. The backend sends these only when no chunk or lookup is outstanding. */
    PS_REQUEST_SHAPE, /* create or resize, keeping the given records and strings */
    PS_REQUEST_READ,  /* as much of the bytes as is in use, to the slot */
    PS_REQUEST_WRITE,
    PS_REQUEST_INDEX, /* make some records available to probes */

    PS_REQUEST_LIST,  /* the cache's entries from number `first_block` on, of one file or all */
    PS_REQUEST_ZONES, /* a column's, for those of some blocks' pieces that have one */
    PS_REQUEST_EVICT, /* all of a file */

    /* Chooses a device for `cache.file`. Only that device knows every obstacle on the way to it. */
    PS_REQUEST_ROUTE,
    PS_REQUEST_TYPES,
};

struct ps_table_request {
    uint8_t number;
    uint8_t area;
    struct ps_table_shape shape;
    uint32_t records;      /* SHAPE: to keep; INDEX: how many, after the first `offset` */
    uint32_t string_bytes; /* SHAPE: to keep */
    uint32_t bytes;
    uint64_t offset;
};

/*
 * A request may carry a descriptor, and its slot may hold a program. Each replaces the scan's
 * current one, for this request and those after it.
 */
struct ps_request {
    uint8_t type;
    uint8_t device; /* its number: the same for all outstanding requests */
    uint8_t read_path;
    uint8_t verify_checksums;
    uint32_t slot;
    uint32_t program_bytes;
    uint32_t first_block; /* within the relation: checksums cover it */
    uint32_t file_block;  /* the same block, within the segment file */
    uint32_t page_count;
    uint32_t relation_blocks;
    struct ps_cache_key cache;
    union {
        struct {
            uint8_t sources[PS_CHUNK_PAGES];
            struct ps_block_mask to_cache; /* if not empty, the chunk is a whole piece */
            uint8_t may_share;             /* the CPU may scan it in a GPU's place */
        };
        struct ps_table_request table;
        struct {
            uint16_t attribute; /* from 1 */
            uint8_t value_class;
        } zones;
        struct {
            uint8_t cpu_only;
        } route;
    };
};

/* Whether the reply, and then the next request, is likely to come within PS_POLL_NS. */
static inline bool ps_request_is_brief(const struct ps_request *request)
{
    return request->device != PS_DEVICE_CPU && request->type != PS_REQUEST_CHUNK;
}

enum ps_reply_status {
    PS_REPLY_DONE,
    PS_REPLY_CANCELLED,
    PS_REPLY_NO_READ_PATH, /* the named read path cannot be used, for the reason in `problem` */
    PS_REPLY_INVALID,      /* the request does not suit the client's tables */
    PS_REPLY_NO_MEMORY,    /* for a table, which is now gone */
};

struct ps_reply {
    uint32_t slot;
    uint8_t status;
    uint8_t read_path;   /* the one that was used */
    uint8_t sink_failed; /* a hint: the table's counters have the last word */
    uint8_t device;      /* that did the work; ROUTE: that was chosen */
    uint32_t entries;    /* LIST, ZONES */
    uint64_t read_ns;
    uint64_t device_ns;
    union {
        char problem[PS_TEXT_BYTES];
        struct ps_table_counters counters; /* READ */
    };
};

/* Returns NULL if the request is well formed, else why not. */
const char *ps_request_validate(const struct ps_request *request);

/* Neither call blocks. `fd` is a descriptor that travels with the message, or -1. */
int ps_send(int socket, const void *message, size_t bytes, int fd);

/* Returns 0, or -EAGAIN, -EPIPE at end of file, -EBADMSG for the wrong size, or another -errno. */
int ps_receive(int socket, void *message, size_t bytes, int *fd);

#endif
