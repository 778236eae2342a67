/*
 * One pass over a table through the engine. It keeps a window of chunks in flight, and hands back
 * confirmed pages in block order.
 */
#ifndef PENSTOCK_PG_STREAM_H
#define PENSTOCK_PG_STREAM_H

#include "pg/counters.h"
#include "pg/heap.h"
#include "protocol/program.h"

typedef struct Stream Stream;

typedef struct StreamPage {
    BlockNumber block;
    const uint8 *rows; /* NULL if the caller must scan the block itself */
    uint32 row_count;
    uint32 tuple_count;
} StreamPage;

/*
 * Takes its blocks from `next_block`, which parallel processes share. All that the stream holds is
 * freed with the current memory context, if an error prevents stream_end().
 */
Stream *stream_begin(const Heap *heap, pg_atomic_uint32 *next_block, Counters *counters);
void stream_end(Stream *stream);

/* Copies a program for all pages not yet returned. With NULL, the caller gets them to scan. */
void stream_set_program(Stream *stream, const struct ps_program *program);

/* The rows are valid until the next call. Returns false at the end. */
bool stream_next(Stream *stream, StreamPage *page);

/* The device that a scan starting now would use, for EXPLAIN. */
const char *stream_expected_device(void);

#endif
