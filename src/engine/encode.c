#include "engine/encode.h"

#include <string.h>

#include "kernels/record.h"

#define DICTIONARY_ENTRIES 256
#define DICTIONARY_BUCKETS 1024

/* Lays out the parts of an encoding one after another. */
static uint32_t take(struct encoding *encoding, size_t bytes)
{
    size_t offset = encoding->bytes;

    encoding->bytes += (bytes + 7) & ~(size_t)7;
    return (uint32_t)offset;
}

/* Ends the layout. Its first part is never empty, so that an offset of 0 can mean "none". */
static bool fits(struct encoding *encoding, size_t room)
{
    take(encoding, PS_READ_SLACK);
    if (encoding->bytes > room)
        encoding->bytes = 0;
    return encoding->bytes > 0;
}

static struct zone survey(const int64_t *numbers, const uint8_t *states, uint32_t rows)
{
    struct zone zone = {INT64_MAX, INT64_MIN, 0, false, true};
    uint8_t all_states = 0;

    for (uint32_t row = 0; states && row < rows; row++)
        all_states |= states[row];
    for (uint32_t row = 0; row < rows; row++) {
        if (all_states && states[row])
            continue;
        zone.least = numbers[row] < zone.least ? numbers[row] : zone.least;
        zone.greatest = numbers[row] > zone.greatest ? numbers[row] : zone.greatest;
    }
    zone.has_nulls = all_states & PS_NULL;
    zone.is_bounded = !(all_states & PS_UNDECIDED);
    return zone;
}

static void find_scale(struct zone *zone, const struct decoded_column *column, uint32_t rows)
{
    uint32_t scales = 0;

    for (uint32_t row = 0; row < rows; row++)
        scales |= column->states[row] ? 0 : 1u << column->aux[row];
    zone->scale = scales ? (uint8_t)__builtin_ctz(scales) : 0;
    zone->is_bounded &= (scales & (scales - 1)) == 0;
}

static void lay_out_numbers(struct encoding *encoding, uint32_t rows)
{
    const struct zone *zone = &encoding->zone;
    uint64_t span =
        zone->least < zone->greatest ? (uint64_t)zone->greatest - (uint64_t)zone->least : 0;

    encoding->column.base = zone->least;
    encoding->column.width = span == 0            ? 0
                             : span <= UINT8_MAX  ? 1
                             : span <= UINT16_MAX ? 2
                             : span <= UINT32_MAX ? 4
                                                  : 8;
    take(encoding, (size_t)rows * encoding->column.width + 1);
}

#define NARROW(type)                          \
    for (uint32_t row = 0; row < rows; row++) \
    ((type *)to)[row] = (type)((uint64_t)numbers[row] - base)

static void write_numbers(const struct cached_column *column, const int64_t *numbers, uint32_t rows,
                          uint8_t *restrict to)
{
    uint64_t base = (uint64_t)column->base;

    if (column->width == 1)
        NARROW(uint8_t);
    else if (column->width == 2)
        NARROW(uint16_t);
    else if (column->width == 4)
        NARROW(uint32_t);
    else if (column->width == 8)
        NARROW(uint64_t);
}

static struct encoding encode_numbers(const struct decoded_column *column, uint32_t rows,
                                      uint8_t *to, size_t room)
{
    struct encoding encoding = {.zone = survey(column->bits, column->states, rows)};
    bool scaled = column->load.count == PS_DECIMAL;

    if (scaled)
        find_scale(&encoding.zone, column, rows);
    encoding.column.scale = encoding.zone.scale;
    lay_out_numbers(&encoding, rows);
    if (encoding.zone.has_nulls || !encoding.zone.is_bounded)
        encoding.column.states = take(&encoding, rows);
    if (!fits(&encoding, room))
        return encoding;

    write_numbers(&encoding.column, column->bits, rows, to);
    for (uint32_t row = 0; encoding.column.states && row < rows; row++)
        to[encoding.column.states + row] =
            (uint8_t)(column->states[row] | (scaled ? column->aux[row] << 2 : 0));
    return encoding;
}

static struct value string_at(const struct decoded_column *column, uint32_t row)
{
    static const uint8_t nothing[PS_READ_SLACK];

    return column->states[row] ? bytes_value(nothing, 0)
                               : make_value(column->bits[row], column->aux[row], PS_VALID);
}

/* Writes each row's code and lists a row for each code. Returns their number, or 0 for too many. */
static uint32_t build_dictionary(const struct decoded_column *column, uint32_t rows, uint8_t *codes,
                                 uint32_t *examples)
{
    uint16_t buckets[DICTIONARY_BUCKETS] = {};
    uint32_t count = 0;

    for (uint32_t row = 0; row < rows; row++) {
        struct value string = string_at(column, row);
        uint32_t at = hash_finish(hash_form(0, cell_form(string, PS_BYTES), PS_BYTES));
        uint16_t *bucket;

        do
            bucket = &buckets[at++ % DICTIONARY_BUCKETS];
        while (*bucket && compare_bytes(string_at(column, examples[*bucket - 1]), string) != PS_EQ);
        if (!*bucket) {
            if (count == DICTIONARY_ENTRIES)
                return 0;
            examples[count++] = row;
            *bucket = (uint16_t)count;
        }
        codes[row] = (uint8_t)(*bucket - 1);
    }
    return count;
}

static struct encoding encode_strings(const struct decoded_column *column, uint32_t rows,
                                      uint8_t *to, size_t room)
{
    struct encoding encoding = {.bytes = 0};
    uint32_t examples[DICTIONARY_ENTRIES];
    uint32_t entries = rows <= room ? build_dictionary(column, rows, to, examples) : 0;
    uint32_t count = entries ? entries : rows;
    size_t string_bytes = 0;
    uint8_t all_states = 0;

    for (uint32_t row = 0; row < rows; row++)
        all_states |= column->states[row];
    for (uint32_t i = 0; i < count; i++)
        string_bytes += (size_t)string_at(column, entries ? examples[i] : i).aux;

    encoding.column.width = entries > 0;
    take(&encoding, (size_t)rows * encoding.column.width + 1);
    encoding.column.states = all_states ? take(&encoding, rows) : 0;
    encoding.column.offsets = take(&encoding, (count + 1) * sizeof(uint32_t));
    encoding.column.strings = take(&encoding, string_bytes);
    if (!fits(&encoding, room))
        return encoding;

    uint32_t *offsets = (uint32_t *)(to + encoding.column.offsets);
    offsets[0] = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct value string = string_at(column, entries ? examples[i] : i);

        memcpy(to + encoding.column.strings + offsets[i], bytes_of(string), (size_t)string.aux);
        offsets[i + 1] = offsets[i] + (uint32_t)string.aux;
    }
    if (all_states)
        memcpy(to + encoding.column.states, column->states, rows);
    return encoding;
}

struct encoding encode_column(const struct decoded_column *column, uint32_t rows, uint8_t *to,
                              size_t room)
{
    return is_string_class((int)column->load.count) ? encode_strings(column, rows, to, room)
                                                    : encode_numbers(column, rows, to, room);
}

struct encoding encode_items(const struct decoded_piece *piece, uint8_t *to, size_t room)
{
    uint32_t rows = piece->page_rows[PS_CHUNK_PAGES];
    struct encoding encoding = {.zone = survey(piece->items, NULL, rows)};

    lay_out_numbers(&encoding, rows);
    encoding.column.offsets = take(&encoding, sizeof(piece->page_rows));
    if (fits(&encoding, room)) {
        write_numbers(&encoding.column, piece->items, rows, to);
        memcpy(to + encoding.column.offsets, piece->page_rows, sizeof(piece->page_rows));
    }
    return encoding;
}
