/*
 * The resident cache, as a backend addresses it.
 *
 * A region is the blocks under one page of the visibility map, and a piece is those of its blocks
 * that share a quotient by the chunk size. The engine keeps columns of the all-visible blocks of a
 * piece. They are current for as long as the map page has the same LSN and the same bits.
 */
#ifndef PENSTOCK_PROTOCOL_CACHE_H
#define PENSTOCK_PROTOCOL_CACHE_H

#include <stdint.h>

#include "protocol/result.h"

#define PS_REGION_BLOCKS 32672u
#define PS_LOOKUP_PIECES 129u /* a whole region, at the largest chunk size */

struct ps_file {
    uint32_t tablespace;
    uint32_t database;
    uint32_t number;
    char path[84]; /* of the first segment, from the data directory: to notice its removal */
};

struct ps_cache_key {
    struct ps_file file;
    uint32_t piece_blocks;
    uint64_t map_lsn;
    /*
     * LOOKUP: CLOCK_MONOTONIC just before the map was read. Only what was cached earlier may hit,
     * since that reading of the map is what confirms the pages that it was built from.
     */
    uint64_t map_read_ns;
};

/* A bit for each block of a piece. */
struct ps_block_mask {
    uint64_t words[PS_CHUNK_PAGES / 64];
};

static inline bool ps_mask_has(const struct ps_block_mask *mask, uint32_t block)
{
    return mask->words[block / 64] >> block % 64 & 1;
}

static inline void ps_mask_remove(struct ps_block_mask *mask, uint32_t block)
{
    mask->words[block / 64] &= ~((uint64_t)1 << block % 64);
}

static inline uint32_t ps_mask_count(const struct ps_block_mask *mask)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < PS_CHUNK_PAGES / 64; i++)
        count += (uint32_t)__builtin_popcountll(mask->words[i]);
    return count;
}

static inline bool ps_mask_is_empty(const struct ps_block_mask *mask)
{
    return !(mask->words[0] | mask->words[1] | mask->words[2] | mask->words[3]);
}

/* The number of blocks from `block` to the end of its piece, or to `end` if that comes first. */
static inline uint32_t ps_blocks_left_in_piece(uint32_t block, uint32_t piece_blocks, uint32_t end)
{
    uint32_t count = piece_blocks - block % piece_blocks;

    if (count > PS_REGION_BLOCKS - block % PS_REGION_BLOCKS)
        count = PS_REGION_BLOCKS - block % PS_REGION_BLOCKS;
    return count < end - block ? count : end - block;
}

enum ps_piece_outcome {
    PS_PIECE_MISSED,
    PS_PIECE_WANTED,  /* missed, and the cache would like to be filled from it */
    PS_PIECE_SKIPPED, /* its minimum and maximum rule out a match */
    PS_PIECE_CACHED,  /* the program has run on it */
};

/* In a page's entry of a lookup: some row passed, or is undecided. The rest is its tuple count. */
#define PS_PAGE_MATCHES 0x8000

struct ps_lookup {
    struct ps_block_mask all_visible[PS_LOOKUP_PIECES]; /* in */
    uint8_t outcomes[PS_LOOKUP_PIECES];                 /* out */
    uint32_t tuples[PS_LOOKUP_PIECES];
    /* For a program with no sink, of the CACHED pieces. */
    uint16_t pages[PS_LOOKUP_PIECES][PS_CHUNK_PAGES];
};

/* A column's extremes in one piece. It may be out of date. */
struct ps_zone {
    int64_t least;
    int64_t greatest;
    uint32_t rows; /* between them; 0 if NULLs make that unknown */
};

#define PS_ZONES_AT_ONCE (PS_CHUNK_BYTES / sizeof(struct ps_zone))

/* What is held of one column of a file. Attribute 0 stands for the rows' positions. */
struct ps_cache_entry {
    uint32_t tablespace;
    uint32_t database;
    uint32_t number;
    uint16_t attribute;
    uint16_t device;
    uint32_t blocks;            /* with the values resident */
    uint32_t summarized_blocks; /* with at least their minimum and maximum */
    uint64_t bytes;
};

#define PS_CACHE_ENTRIES_AT_ONCE (PS_CHUNK_BYTES / sizeof(struct ps_cache_entry))

#endif
