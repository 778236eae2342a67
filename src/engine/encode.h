/*
 * The cache's compact form of a piece's column: numbers as the narrowest offsets from their
 * minimum, and strings with a dictionary if there are few distinct ones.
 */
#ifndef PENSTOCK_ENGINE_ENCODE_H
#define PENSTOCK_ENGINE_ENCODE_H

#include "kernels/job.h"

/* What is known of a column without its values. If all are NULL, `least` exceeds `greatest`. */
struct zone {
    int64_t least;
    int64_t greatest;
    uint8_t scale;
    bool has_nulls;
    bool is_bounded; /* every value is decided, and all have that scale */
};

struct encoding {
    struct cached_column column; /* but for its address */
    struct zone zone;
    size_t bytes; /* 0 if the room was too small */
};

/* `to` is aligned to 8 bytes. */
struct encoding encode_column(const struct decoded_column *column, uint32_t rows, uint8_t *to,
                              size_t room);
struct encoding encode_items(const struct decoded_piece *piece, uint8_t *to, size_t room);

#endif
