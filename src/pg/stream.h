/*
 * A pass over a table's blocks through the engine. It keeps a window of chunks in flight, and hands
 * back confirmed pages in block order. Blocks that the cache or an index settles do not appear.
 */
#ifndef PENSTOCK_PG_STREAM_H
#define PENSTOCK_PG_STREAM_H

#include "pg/pieces.h"

typedef struct Stream Stream;

typedef struct StreamPage {
    BlockNumber block;
    const uint8 *rows; /* NULL if the caller must scan the block itself */
    uint32 row_count;
    uint32 tuple_count;
} StreamPage;

/*
 * The caller fills in `source`, but for its visibility and its use of the cache, and keeps it. It
 * may move the source's blocks whenever stream_next() has returned false. Memory is the current
 * context's.
 */
Stream *stream_begin(Source *source);
void stream_end(Stream *stream);

/* Has the pages not yet returned evaluated again, after a change of the link's program. */
void stream_restart_chunks(Stream *stream);

/* The rows are valid until the next call. Returns false at the end. */
bool stream_next(Stream *stream, StreamPage *page);

/*
 * A sink cannot give back what it has taken from a page. So if a page turns out to have changed
 * during its read, or the sink fails, the stream ends early. This says so, once.
 */
bool stream_was_spoiled(Stream *stream);

#endif
