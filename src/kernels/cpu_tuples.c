/* Walking tuples a row at a time, and decoding ordinary numerics without branches. */
#include "kernels/load_tuples.h"

/* Tuples whose cursors move together, so that their loads overlap. */
#define WALKERS 8

/* By its first byte. 0 if the header is not a short one, so that a cursor stays on it. */
static uint8_t short_varlena_bytes[256];

[[gnu::constructor]]
static void list_sizes(void)
{
    for (uint32_t first = 0; first < 256; first++)
        short_varlena_bytes[first] = (uint8_t)(is_short_header(first) ? first >> 1 : 0);
}

/* Visits only the attributes that the tuple stores. */
static uint32_t walk_tuple(const struct batch *batch, uint32_t lane, uint32_t from, uint32_t to)
{
    const struct ps_attribute *attributes = PS_ATTRIBUTES(batch->program);
    const struct tuple_header *header = tuple_header(batch->pages, batch->position[lane]);
    uint32_t cursor = batch->cursor[lane];

    to = min32(to, tuple_attribute_count(header));
    for (uint32_t first = from & ~63u; first < to; first += 64) {
        uint64_t stored = stored_attributes(header, first);

        stored &= first < from ? UINT64_MAX << from % 64 : UINT64_MAX;
        stored &= to - first < 64 ? (1ull << to % 64) - 1 : UINT64_MAX;
        for (; stored; stored &= stored - 1) {
            const struct ps_attribute *attribute = &attributes[first + PS_LOWEST_BIT(stored)];
            struct field field = field_at(batch->pages, cursor, batch->end[lane], attribute->length,
                                          attribute->align_mask);

            cursor = field.start + field.bytes;
        }
    }
    return cursor;
}

/* Some fixed-length attributes that are aligned by the first of them, then some varlenas. */
struct stride {
    uint32_t align_mask;
    uint32_t bytes;
    uint32_t varlenas;
};

static uint32_t plan_strides(const struct ps_attribute *attributes, uint32_t from, uint32_t to,
                             struct stride *strides)
{
    struct stride *stride = strides;

    *stride = (struct stride){from == 0 ? 7 : 0, 0, 0}; /* a tuple's data is aligned */
    for (uint32_t i = from; i < to; i++) {
        uint32_t align_mask = attributes[i].align_mask;

        if (attributes[i].length == PS_VARLENA) {
            stride->varlenas++;
            continue;
        }
        if (stride->varlenas > 0 || align_mask > stride->align_mask)
            *++stride = (struct stride){align_mask, 0, 0};
        stride->bytes = align_up(stride->bytes, align_mask) + (uint32_t)attributes[i].length;
    }
    return (uint32_t)(stride - strides) + 1;
}

/* Returns false if any of the cursors has met a longer header. */
PS_FN bool take_stride(const uint8_t *pages, struct stride stride, size_t *cursors)
{
    bool all_short = true;

    for (uint32_t i = 0; i < WALKERS; i++)
        cursors[i] = ((cursors[i] + stride.align_mask) & ~(size_t)stride.align_mask) + stride.bytes;
    for (uint32_t n = 1; n < stride.varlenas; n++)
        for (uint32_t i = 0; i < WALKERS; i++)
            cursors[i] += short_varlena_bytes[pages[cursors[i]]];
    for (uint32_t i = 0; stride.varlenas > 0 && i < WALKERS; i++) {
        size_t bytes = short_varlena_bytes[pages[cursors[i]]];

        all_short &= bytes > 0;
        cursors[i] += bytes;
    }
    return all_short;
}

/* A cursor that cannot be moved in this way becomes UINT32_MAX. Vectors would only slow it. */
WITHOUT_VECTORS
static void take_strides(const uint8_t *pages, const struct stride *strides, uint32_t stride_count,
                         uint32_t *moved, uint32_t count)
{
    for (uint32_t lane = 0; lane < count; lane += WALKERS) {
        size_t cursors[WALKERS];
        bool all_short = true;

        for (uint32_t i = 0; i < WALKERS; i++)
            cursors[i] = moved[lane + i];
        for (uint32_t n = 0; n < stride_count; n++)
            all_short &= take_stride(pages, strides[n], cursors);
        for (uint32_t i = 0; i < WALKERS; i++)
            moved[lane + i] = (uint32_t)cursors[i] | ((uint32_t)all_short - 1);
    }
}

/*
 * Over attributes that every tuple stores. The strides check no bounds, so a cursor takes them only
 * if it would stay within the batch's pages whatever it met.
 */
FOR_EACH_CPU_LEVEL
static void advance_alike(struct batch *restrict batch, uint32_t from, uint32_t to)
{
    struct stride strides[PS_MAX_ATTRIBUTES + 1];
    uint32_t stride_count = plan_strides(PS_ATTRIBUTES(batch->program), from, to, strides);
    uint32_t count = batch->count;
    uint32_t moved[PS_LANES + WALKERS];
    uint32_t lanes[PS_LANES];
    uint8_t failed[PS_LANES];
    uint32_t limit = align_up(batch->end[count - 1], PS_PAGE_BYTES - 1);
    uint32_t reach = 0;

    if (stride_count == 1 && strides->varlenas == 0) {
        FOR_LANES(lane, count)
            batch->cursor[lane] =
                align_up(batch->cursor[lane], strides->align_mask) + strides->bytes;
        return;
    }
    for (uint32_t n = 0; n < stride_count; n++)
        reach += strides[n].align_mask + strides[n].bytes + strides[n].varlenas * INT8_MAX;

    uint32_t safe = limit - min32(reach, limit);
    FOR_LANES(lane, count)
        moved[lane] = batch->cursor[lane] < safe ? batch->cursor[lane] : 0;
    __builtin_memset(moved + count, 0, WALKERS * sizeof(*moved));
    take_strides(batch->pages, strides, stride_count, moved, safe ? count : 0);
    FOR_LANES(lane, count) {
        uint32_t fails = (batch->cursor[lane] >= safe) | (moved[lane] > batch->end[lane]);

        failed[lane] = (uint8_t)fails;
        batch->cursor[lane] = fails ? batch->cursor[lane] : moved[lane];
    }
    for (uint32_t i = 0, listed = cpu_list_flags(failed, count, lanes); i < listed; i++)
        batch->cursor[lanes[i]] = walk_tuple(batch, lanes[i], from, to);
}

void cpu_advance_cursors(struct batch *batch, uint32_t index)
{
    uint32_t alike = batch->cursor_attribute;

    while (alike < index && all_store(batch, alike))
        alike++;
    if (batch->count > 0 && alike > batch->cursor_attribute)
        advance_alike(batch, batch->cursor_attribute, alike);
    for (uint32_t lane = 0; alike < index && lane < batch->count; lane++)
        batch->cursor[lane] = walk_tuple(batch, lane, alike, index);
    batch->cursor_attribute = index;
}

/*
 * Ordinary numerics have the short format behind a one-byte header, are below 10^12, and have up
 * to four places. A `head` begins with those three bytes of headers.
 */
PS_FN uint32_t digit_bytes_of(uint32_t head)
{
    return (head >> 1 & 0x7f) - 3;
}

PS_FN uint32_t scale_of(uint32_t head)
{
    return head >> 15 & 0x3f;
}

/* The zero digits that bring the weight up to 2. */
PS_FN uint32_t leading_zeros_of(uint32_t head)
{
    return (2 - (head >> 8)) & 0x7f;
}

/* 1 or 0. The differences' signs stand in for comparisons, which would not be vectorised. */
PS_FN uint32_t is_unusual(uint32_t head, uint32_t room)
{
    uint32_t bytes = digit_bytes_of(head);

    return (-((head & 0xc00003) ^ 0x800003) | bytes | (8 - bytes) | (room - 3 - bytes) |
            (4 - scale_of(head)) | (3 - leading_zeros_of(head))) >>
           31;
}

/* The four digits from weight 2 down. */
PS_FN uint64_t aligned_digits(uint32_t head, const uint8_t *stored)
{
    return (load64(stored + 3) & first_bytes[digit_bytes_of(head) % 16])
           << leading_zeros_of(head) % 4 * 16;
}

PS_FN int64_t ordinary_mantissa(uint32_t head, uint32_t high_digits, uint32_t low_digits)
{
    uint32_t scale = scale_of(head);
    uint32_t power = (1 + (scale & 1) * 9) * (1 + (scale >> 1 & 1) * 99) + (scale >> 2 & 1) * 9999;
    uint32_t upper = (high_digits & 0xffff) * 10000 + (high_digits >> 16);
    uint32_t lower = (low_digits & 0xffff) * power + (low_digits >> 16) * power / 10000;
    int64_t sign = (int32_t)(head << 10) >> 31;

    return ((int64_t)((uint64_t)upper * (power * 10000) + lower) ^ sign) - sign;
}

FOR_EACH_CPU_LEVEL
void cpu_load_decimals(struct batch *restrict batch, uint32_t index, uint32_t dst)
{
    const struct ps_attribute *attribute = &PS_ATTRIBUTES(batch->program)[index];
    struct registers *registers = batch->registers;
    uint8_t *states = registers->state[dst];
    const uint8_t *pages = batch->pages;
    uint32_t count = batch->count;
    uint32_t starts[PS_LANES];
    uint32_t heads[PS_LANES];
    uint32_t digits[PS_LANES][2];
    uint8_t any = 0;

    FOR_LANES(lane, count)
        starts[lane] = min32(batch->cursor[lane], batch->end[lane]);
    for (uint32_t lane = 0; lane < count; lane++) {
        heads[lane] = load32(pages + starts[lane]);

        uint64_t aligned = aligned_digits(heads[lane], pages + starts[lane]);
        PS_COPY(digits[lane], &aligned, sizeof(aligned));
    }
    FOR_LANES(lane, count) {
        registers->bits[dst][lane] =
            ordinary_mantissa(heads[lane], digits[lane][0], digits[lane][1]);
        registers->aux[dst][lane] = (int32_t)scale_of(heads[lane]);
    }
    FOR_LANES(lane, count) {
        states[lane] = (uint8_t)is_unusual(heads[lane], batch->end[lane] - starts[lane]);
        any |= states[lane];
    }
    for (uint32_t lane = 0; any && lane < count; lane++)
        if (states[lane])
            batch_put(batch, dst, lane,
                      decode_stored(stored_at(pages, batch->cursor[lane], batch->end[lane],
                                              PS_VARLENA, attribute->align_mask),
                                    PS_VARLENA, PS_DECIMAL),
                      PS_DECIMAL);
}
