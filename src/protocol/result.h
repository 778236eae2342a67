/*
 * A chunk's result: one directory entry for each page, then rows.
 *
 * A page's rows are adjacent and in line-pointer order. A row starts on an 8-byte boundary with a
 * header and one bit for each returned column, set if it is NULL. The other columns follow in
 * attribute order, stored and aligned exactly as in a heap tuple.
 */
#ifndef PENSTOCK_PROTOCOL_RESULT_H
#define PENSTOCK_PROTOCOL_RESULT_H

#include <stdint.h>

#define PS_PAGE_BYTES 8192u
#define PS_CHUNK_PAGES 256u
#define PS_CHUNK_BYTES (PS_CHUNK_PAGES * PS_PAGE_BYTES)

enum ps_page_status {
    PS_PAGE_DONE,
    /* Unread, damaged, not all-visible, or its rows did not fit: PostgreSQL must scan it. */
    PS_PAGE_REJECTED,
};

struct ps_page_result {
    uint32_t offset; /* of the first row in `rows` */
    uint32_t bytes;
    uint16_t tuples; /* visible on the page */
    uint16_t rows;   /* returned */
    uint32_t status;
};

struct ps_result {
    struct ps_page_result pages[PS_CHUNK_PAGES];
    uint8_t rows[PS_CHUNK_BYTES];
};

struct ps_row_header {
    uint16_t item;   /* the offset number, as in a ctid */
    uint8_t recheck; /* the filter is undecided, and its columns are included */
};

#define PS_ROW_NULLS_OFFSET 3u
#define PS_ROW_ALIGN 8u

#endif
