/* Values in their stored forms, and pages of them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/field.h"
#include "kernels/op_json.h"
#include "kernels/op_time.h"
#include "sample.h"
#include "target.h"

#define ONE_OF(array) (array)[sample_below(sizeof(array) / sizeof(*(array)))]
#define APPEND(sample, type, ...) \
    append(sample, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static unsigned generator;

void sample_seed(unsigned seed)
{
    generator = seed;
}

uint32_t sample_below(uint32_t limit)
{
    return (uint32_t)rand_r(&generator) / 8 % limit;
}

static void append(struct sample *sample, const void *bytes, size_t length)
{
    REQUIRE(length <= SAMPLE_BYTES - sample->length);
    memcpy(sample->bytes + sample->length, bytes, length);
    sample->length += length;
}

static void append_with_header(struct sample *sample, struct sample value)
{
    sample->length = align_up(sample->length, 3);
    APPEND(sample, uint32_t, (value.length + 4) << 2);
    append(sample, value.bytes, value.length);
}

static int64_t integer(void)
{
    static const int64_t edges[] = {-1,
                                    7,
                                    12345,
                                    INT32_MIN,
                                    INT32_MAX,
                                    INT64_MIN,
                                    INT64_MAX,
                                    9000 * MICROSECONDS_PER_DAY + 123456,
                                    FIRST_DAY_AD * MICROSECONDS_PER_DAY,
                                    (END_OF_TIMESTAMPS - 2) * MICROSECONDS_PER_DAY};

    return sample_below(2) ? sample_below(4) : ONE_OF(edges);
}

static double real(void)
{
    static const double edges[] = {0, -0.0, 1.5, -2.5, 1e30, 1e-300, 1e308, INFINITY, NAN};

    return ONE_OF(edges);
}

static void text(struct sample *to)
{
    static const char *const texts[] = {"",    "a",     "ab",          "a key that is long",
                                        "%b%", "_\\%A", " -12.50  ",   "3.14",
                                        "%é_", "İK",    "naïve café ", "%key%long"};
    const char *chosen = ONE_OF(texts);

    append(to, chosen, strlen(chosen));
}

static void numeric(struct sample *to)
{
    static const uint16_t specials[] = {0x8000, 0xc000, 0xd000, 0xf000};
    uint32_t digits = sample_below(5);

    if (digits == 0)
        APPEND(to, uint16_t, ONE_OF(specials));
    else if (sample_below(4) == 0)
        APPEND(to, uint16_t, sample_below(2) << 14 | 4 * digits, 0);
    else
        APPEND(to, uint16_t, 0x8000 | sample_below(2) << 13 | 2 << 7 | (digits - 1));
    while (digits-- > 0)
        APPEND(to, uint16_t, 1 + sample_below(9999));
}

static void array(struct sample *to, bool of_text)
{
    uint32_t count = sample_below(4);
    bool first_is_null = sample_below(3) == 0;

    APPEND(to, uint32_t, count > 0, first_is_null ? 32 : 0, 23);
    if (count > 0)
        APPEND(to, uint32_t, count, 1);
    if (count > 0 && first_is_null)
        APPEND(to, uint32_t, 0xfe, 0);
    for (uint32_t i = first_is_null; i < count; i++)
        if (of_text)
            append_with_header(to, sample_value(TYPE_TEXT));
        else
            APPEND(to, uint32_t, sample_below(4));
}

static void json(struct sample *to, uint32_t depth)
{
    static const uint32_t shapes[] = {JSON_IS_OBJECT, JSON_IS_OBJECT, 0x40000000, 0x50000000};
    uint32_t shape = shapes[sample_below(depth == 0 ? 4 : 3)];
    uint32_t count = shape & JSON_IS_SCALAR ? 1 : depth == 0 ? 1 + sample_below(3) : 1;
    uint32_t keys = shape & JSON_IS_OBJECT ? count : 0;
    struct sample data = {};

    APPEND(to, uint32_t, shape | count);
    for (uint32_t i = 0; i < keys + count; i++) {
        uint32_t kinds = depth > MAX_JSON_DEPTH || (shape & JSON_IS_SCALAR) ? JSON_CONTAINER : 8;
        uint32_t kind = i < keys ? JSON_STRING : min32(sample_below(kinds), JSON_CONTAINER);
        uint32_t start = data.length;
        struct sample child = {};

        if (kind == JSON_STRING)
            append(&data, "abcd", i < keys ? i + 1 : sample_below(3));
        if (kind == JSON_NUMBER)
            append_with_header(&data, sample_value(TYPE_NUMERIC));
        if (kind == JSON_CONTAINER) {
            json(&child, depth + 1);
            data.length = align_up(data.length, 3);
            append(&data, child.bytes, child.length);
        }
        APPEND(to, uint32_t, kind << 28 | (i == 0 ? JSON_ENTRY_IS_END : 0) | (data.length - start));
    }
    append(to, data.bytes, data.length);
}

static void fill(struct sample *to, enum sample_type type)
{
    switch (type) {
    case TYPE_TEXT:
        return text(to);
    case TYPE_NUMERIC:
        return numeric(to);
    case TYPE_FLOAT4:
        return APPEND(to, float, (float)real());
    case TYPE_FLOAT8:
        return APPEND(to, double, real());
    case TYPE_INTERVAL:
        APPEND(to, int64_t, integer());
        return APPEND(to, uint32_t, sample_below(2) * 40, sample_below(2) * 13);
    case TYPE_INET:
        if (sample_below(2))
            return APPEND(to, uint8_t, 2, 8 + sample_below(25), 10, 1, sample_below(2), 0);
        APPEND(to, uint8_t, 3, sample_below(129));
        return APPEND(to, uint64_t, 0xb80d0120, sample_below(2));
    case TYPE_INT_ARRAY:
    case TYPE_TEXT_ARRAY:
        return array(to, type == TYPE_TEXT_ARRAY);
    case TYPE_JSONB:
        return json(to, 0);
    case TYPE_STEPS:
        return APPEND(to, int64_t, INT64_MIN, MICROSECONDS_PER_HOUR, 2, 0, INT64_MAX, 0);
    case TYPE_INT_SET:
        return APPEND(to, int64_t, 7, 1, 7, 2, 3);
    case TYPE_TEXT_SET:
        return APPEND(to, uint32_t, 3, 16, 0, 16, 1, 'a');
    default:
        append(to, &(int64_t){integer()}, (size_t)sample_attribute(type).length);
    }
}

struct sample sample_value(enum sample_type type)
{
    struct sample sample = {};

    fill(&sample, type);
    return sample;
}

struct ps_attribute sample_attribute(enum sample_type type)
{
    static const int16_t lengths[TYPE_COUNT] = {
        [TYPE_BOOL] = 1,   [TYPE_INT2] = 2,   [TYPE_INT4] = 4,     [TYPE_INT8] = 8,
        [TYPE_FLOAT4] = 4, [TYPE_FLOAT8] = 8, [TYPE_INTERVAL] = 16};

    if (lengths[type] == 0)
        return (struct ps_attribute){.length = PS_VARLENA, .align_mask = 3};
    return (struct ps_attribute){.length = lengths[type], .align_mask = (lengths[type] - 1) & 7};
}

/* A varlena takes any of its four forms. */
static struct sample stored_field(enum sample_type type)
{
    struct sample value = sample_value(type);
    struct sample field = {};
    uint32_t form = sample_below(16);

    if (sample_attribute(type).length != PS_VARLENA)
        return value;
    if (form == 0) {
        APPEND(&field, uint8_t, TOAST_POINTER_HEADER, TOAST_POINTER_ON_DISK);
        field.length = TOAST_POINTER_ON_DISK;
    } else if (form < 4 || value.length > 126) {
        append_with_header(&field, value);
        field.bytes[0] |= form == 1 ? 2 : 0; /* compressed */
    } else {
        APPEND(&field, uint8_t, (value.length + 1) << 1 | 1);
        append(&field, value.bytes, value.length);
    }
    return field;
}

/* Returns its length. `tuple` is zeroed. */
static uint32_t build_tuple(uint8_t *tuple, uint32_t columns, bool has_nulls)
{
    uint32_t at = has_nulls ? 32 : 24;

    *(struct tuple_header *)tuple = (struct tuple_header){
        .infomask2 = columns, .infomask = has_nulls ? TUPLE_HAS_NULLS : 0, .data_offset = at};
    for (uint32_t column = 0; column < columns; column++) {
        struct ps_attribute attribute = sample_attribute(column);
        struct sample field = stored_field(column);

        if (has_nulls && sample_below(4) == 0)
            continue;
        tuple[TUPLE_HEADER_BYTES + column / 8] |= has_nulls ? 1u << column % 8 : 0;
        if (attribute.length != PS_VARLENA || !(field.bytes[0] & 1))
            at = align_up(at, attribute.align_mask);
        memcpy(tuple + at, field.bytes, field.length);
        at += field.length;
    }
    return at;
}

void sample_page(uint8_t *page, uint32_t rows, uint32_t columns)
{
    struct page_header *header = memset(page, 0, PS_PAGE_BYTES);
    bool dense = columns == 0 || sample_below(2);

    *header = (struct page_header){.flags = PAGE_ALL_VISIBLE,
                                   .lower = sizeof(*header),
                                   .upper = PS_PAGE_BYTES,
                                   .special = PS_PAGE_BYTES,
                                   .size_and_version = PS_PAGE_BYTES | PAGE_LAYOUT_VERSION};
    for (uint32_t row = 0; row < rows; row++) {
        alignas(8) uint8_t tuple[PS_PAGE_BYTES] = {};
        uint32_t length = dense ? build_tuple(tuple, columns, false)
                                : build_tuple(tuple, columns - sample_below(2), sample_below(2));

        if (header->lower + 4 + align_up(length, 7) > header->upper)
            return;
        header->upper -= align_up(length, 7);
        header->lower += 4;
        memcpy(page + header->upper, tuple, length);
        ((uint32_t *)(header + 1))[row] = header->upper | ITEM_NORMAL << 15 | length << 17;
    }
}
