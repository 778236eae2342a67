/*
 * Finds the blocks that a stream has to read. It claims spans of the table, has the engine run the
 * program on what its cache holds of them, applies BRIN indexes, and hands out the rest in order.
 */
#ifndef PENSTOCK_PG_PIECES_H
#define PENSTOCK_PG_PIECES_H

#include "pg/brin.h"
#include "pg/counters.h"
#include "pg/heap.h"
#include "pg/link.h"
#include "pg/visibility.h"

/* The arena's slots below this are for chunks, and the rest for lookups. */
#define FIRST_LOOKUP_SLOT 96u

/* What a stream and its pieces both work on. */
typedef struct Source {
    const Heap *heap;
    Link *link;
    Counters *counters;
    const BrinFilter *brin; /* or NULL */
    Visibility *visibility; /* NULL if the files may not be read */

    pg_atomic_uint32 *next_block;
    BlockNumber end_block;
    bool is_shared; /* other processes claim from `next_block` too */

    bool uses_cache;
    bool mostly_skipped; /* so that even on the CPU a long span is little work */
    struct ps_cache_key cache;
} Source;

typedef struct Piece {
    BlockNumber first;
    uint32 count;
    struct ps_block_mask to_read;
    bool fills_cache;
} Piece;

typedef enum PieceStatus {
    PIECE_READY,
    PIECE_WAITING, /* for a lookup's reply */
    PIECES_FINISHED,
} PieceStatus;

typedef struct Pieces Pieces;

/* Completes the source's cache key. */
Pieces *pieces_begin(Source *source);
PieceStatus pieces_next(Pieces *pieces, Piece *piece);

void pieces_accept_reply(Pieces *pieces, const struct ps_reply *reply);

/* Treats the outstanding lookups as having found nothing. */
void pieces_lose_engine(Pieces *pieces);

/* Forgets all that has been claimed. No lookup may be outstanding. */
void pieces_discard(Pieces *pieces);

/* How the cache knows a permanent table's file. */
void pieces_name_file(Relation relation, struct ps_file *file);

#endif
