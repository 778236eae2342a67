/*
 * PostgreSQL's heap page format (8 kB, little-endian, 8-byte alignment) and its checksum. A page
 * may be torn or damaged, so nothing read from one is used before it is bounds-checked.
 */
#ifndef PENSTOCK_KERNELS_PAGE_H
#define PENSTOCK_KERNELS_PAGE_H

#include "kernels/target.h"
#include "protocol/result.h"

#define PAGE_MAX_ITEMS 291
#define PAGE_ALL_VISIBLE 0x0004
#define PAGE_VALID_FLAGS 0x0007
#define PAGE_LAYOUT_VERSION 4
#define ITEM_NORMAL 1
#define TUPLE_HEADER_BYTES 23u
#define TUPLE_HAS_NULLS 0x0001
#define TUPLE_ATTRIBUTE_COUNT 0x07ff

struct page_header {
    uint32_t lsn[2];
    uint16_t checksum;
    uint16_t flags;
    uint16_t lower;
    uint16_t upper;
    uint16_t special;
    uint16_t size_and_version;
    uint32_t prune_xid;
};

struct tuple_header {
    uint16_t transaction_fields[9];
    uint16_t infomask2;
    uint16_t infomask;
    uint8_t data_offset;
    uint8_t first_null_bits;
};

#define CHECKSUM_SUMS 32

PS_TABLE uint32_t checksum_seeds[CHECKSUM_SUMS] = {
    0x5b1f36e9, 0xb8525960, 0x02ab50aa, 0x1de66d2a, 0x79ff467a, 0x9bb9f8a3, 0x217e7cd2, 0x83e13d2c,
    0xf8d4474f, 0xe39eb970, 0x42c6ae16, 0x993216fa, 0x7b093b5d, 0x98daff3c, 0xf718902a, 0x0b1c9cdb,
    0xe58f764b, 0x187636bc, 0x5d7b3bb1, 0xe73de7de, 0x92bec979, 0xcca6c0b2, 0x304a0979, 0x85aa43d4,
    0x783125bb, 0x6ca8eaa2, 0xe407eac6, 0x4b5cfc3e, 0x9fbf8c76, 0x15ca20be, 0xf2ca9fd3, 0x959bd756,
};

PS_FN uint32_t checksum_mix(uint32_t sum, uint32_t word)
{
    uint32_t mixed = sum ^ word;
    return (mixed * 16777619) ^ (mixed >> 17);
}

/* Each step waits for the one before, so a CPU does better to sum several pages at once. */
#define CHECKSUM_PAGES 4

/* For each of some pages, the XOR of PS_CHECKSUM_LANES of its 32 sums, from number `first` on. */
PS_FN void checksum_parts(const uint8_t *pages, uint32_t count, uint32_t first, uint32_t *folded)
{
    const uint32_t *words = (const uint32_t *)pages + first;
    uint32_t sums[CHECKSUM_PAGES][PS_CHECKSUM_LANES];

    /* The stored checksum, the low half of the third word, counts as zero. */
    for (uint32_t page = 0; page < count; page++)
        for (uint32_t i = 0; i < PS_CHECKSUM_LANES; i++)
            sums[page][i] =
                checksum_mix(checksum_seeds[first + i], words[page * PS_PAGE_BYTES / 4 + i] &
                                                            (first + i == 2 ? ~0xffffu : ~0u));
    for (uint32_t row = 1; row < PS_PAGE_BYTES / 4 / CHECKSUM_SUMS; row++) {
        words += CHECKSUM_SUMS;
        for (uint64_t page = 0; page < count; page++)
            for (uint32_t i = 0; i < PS_CHECKSUM_LANES; i++)
                sums[page][i] = checksum_mix(sums[page][i], words[page * PS_PAGE_BYTES / 4 + i]);
    }
    for (uint32_t page = 0; page < count; page++) {
        folded[page] = 0;
        for (uint32_t i = 0; i < PS_CHECKSUM_LANES; i++)
            folded[page] ^= checksum_mix(checksum_mix(sums[page][i], 0), 0);
    }
}

PS_FN uint32_t checksum_part(const uint8_t *page, uint32_t first)
{
    uint32_t folded;

    checksum_parts(page, 1, first, &folded);
    return folded;
}

/* `folded` is the XOR of all the parts. */
PS_FN uint16_t checksum_finish(uint32_t folded, uint32_t block)
{
    return (uint16_t)((folded ^ block) % 65535 + 1);
}

PS_FN const struct page_header *page_header(const uint8_t *page)
{
    return (const struct page_header *)page;
}

PS_FN uint32_t page_item_count(const uint8_t *page)
{
    return (page_header(page)->lower - (uint32_t)sizeof(struct page_header)) / 4;
}

/* False for an all-zero page too. */
PS_FN bool page_header_is_sane(const uint8_t *page)
{
    const struct page_header *header = page_header(page);

    return (header->flags & ~PAGE_VALID_FLAGS) == 0 &&
           header->size_and_version == (PS_PAGE_BYTES | PAGE_LAYOUT_VERSION) &&
           header->special == PS_PAGE_BYTES && header->upper <= header->special &&
           header->lower <= header->upper && header->lower >= sizeof(*header) &&
           page_item_count(page) <= PAGE_MAX_ITEMS;
}

/* Where a tuple is, as offsets from the start of the run of pages. */
struct tuple {
    uint32_t header;
    uint32_t data;
    uint32_t end;
};

enum item_kind {
    ITEM_EMPTY,
    ITEM_TUPLE,
    ITEM_DAMAGED,
};

PS_FN const struct tuple_header *tuple_header(const uint8_t *pages, uint32_t offset)
{
    return (const struct tuple_header *)(pages + offset);
}

PS_FN uint32_t tuple_attribute_count(const struct tuple_header *header)
{
    return header->infomask2 & TUPLE_ATTRIBUTE_COUNT;
}

/* Follows line pointer number `item`, from 0, of the page at offset `page`. */
PS_FN enum item_kind page_item(const uint8_t *pages, uint32_t page, uint32_t item,
                               struct tuple *tuple)
{
    uint32_t pointer = ((const uint32_t *)(page_header(pages + page) + 1))[item];
    uint32_t offset = pointer & 0x7fff;
    uint32_t length = pointer >> 17;

    if (((pointer >> 15) & 3) != ITEM_NORMAL)
        return ITEM_EMPTY;
    if (offset % 8 != 0 || length < sizeof(struct tuple_header) || offset + length > PS_PAGE_BYTES)
        return ITEM_DAMAGED;

    const struct tuple_header *header = tuple_header(pages, page + offset);
    uint32_t null_bytes =
        header->infomask & TUPLE_HAS_NULLS ? (tuple_attribute_count(header) + 7) / 8 : 0;
    uint32_t data = header->data_offset;

    if (data % 8 != 0 || data < TUPLE_HEADER_BYTES + null_bytes || data > length)
        return ITEM_DAMAGED;
    tuple->header = page + offset;
    tuple->data = tuple->header + data;
    tuple->end = tuple->header + length;
    return ITEM_TUPLE;
}

#endif
