/*
 * The table sinks: a record for each row, or for each group.
 *
 * Threads would contend for the accumulators of a few groups. So the first groups to appear, as
 * many as fit, accumulate in subtotals that are private to a CPU thread or shared by a block of GPU
 * threads, in several copies; more would crowd out the GPU's cache. They are merged when the job
 * ends.
 */
#ifndef PENSTOCK_KERNELS_SINK_H
#define PENSTOCK_KERNELS_SINK_H

#include "kernels/join.h"
#include "kernels/op_numeric.h"

#ifdef __CUDACC__
#define SUBTOTAL_WORDS 128
#define SUBTOTAL_COPIES 16
#define SUBTOTAL_COPY (threadIdx.x % SUBTOTAL_COPIES)
#else
#define SUBTOTAL_WORDS (1 << 19)
#define SUBTOTAL_COPIES 1
#define SUBTOTAL_COPY 0
#endif

/* A group's bucket while its record is being written, and if there was no room for one. */
#define BUCKET_BUSY UINT32_MAX
#define BUCKET_FAILED (UINT32_MAX - 1)

enum merge {
    MERGE_ADD,
    MERGE_ADD_FLOAT,
    MERGE_MAX,
};

PS_FN enum merge merge_of(uint32_t kind, uint32_t word)
{
    if (kind == PS_SUM_FLOAT || kind == PS_SPREAD)
        return MERGE_ADD_FLOAT;
    return kind == PS_GREATEST || kind == PS_LEAST || word == 4 ? MERGE_MAX : MERGE_ADD;
}

PS_FN double bits_as_float(uint64_t bits)
{
    return float_of(int_value((int64_t)bits));
}

PS_FN uint64_t float_as_bits(double number)
{
    return (uint64_t)float_if(true, number).bits;
}

PS_FN uint64_t merged(enum merge merge, uint64_t a, uint64_t b)
{
    if (merge == MERGE_ADD_FLOAT)
        return float_as_bits(bits_as_float(a) + bits_as_float(b));
    return merge == MERGE_ADD ? a + b : a > b ? a : b;
}

/* Zero changes nothing under any merge. */
PS_FN void merge_shared(enum merge merge, uint64_t *word, uint64_t value)
{
    if (value == 0)
        return;
    if (merge == MERGE_ADD)
        atomic_add64(word, value);
    else if (merge == MERGE_ADD_FLOAT)
        atomic_add_double(word, bits_as_float(value));
    else if (value > atomic_peek64(word))
        atomic_max64(word, value);
}

PS_FN uint32_t subtotal_groups(const struct ps_sink *sink)
{
    return sink->word_count ? SUBTOTAL_WORDS / sink->word_count : 0;
}

/* Where one accumulator's words are, for each group. */
struct totals {
    uint64_t *subtotals;
    uint8_t *records;
    uint32_t subtotal_groups;
    uint32_t word_count;
    uint32_t record_bytes;
    uint32_t kind;
};

PS_FN uint64_t *shared_words(const struct totals *totals, uint32_t group)
{
    return (uint64_t *)(totals->records + (uint64_t)(group - 1) * totals->record_bytes);
}

PS_FN void add_word(const struct totals *totals, uint32_t group, uint32_t word, uint64_t value)
{
    enum merge merge = merge_of(totals->kind, word);
    uint64_t *subtotal =
        totals->subtotals + ((group - 1) * totals->word_count + word) * SUBTOTAL_COPIES;

    if (group > totals->subtotal_groups)
        merge_shared(merge, shared_words(totals, group) + word, value);
    else if (SUBTOTAL_COPIES > 1)
        merge_shared(merge, subtotal, value);
    else
        *subtotal = merged(merge, *subtotal, value);
}

PS_FN void add_pieces(const struct totals *totals, uint32_t group, __int128 number, uint32_t pieces)
{
    for (uint32_t i = 0; i + 1 < pieces; i++)
        add_word(totals, group, i, (uint32_t)(number >> 32 * i));
    add_word(totals, group, pieces - 1, (uint64_t)(int64_t)(number >> 32 * (pieces - 1)));
}

/* Squares are taken around the group's first value, or a large mean would cancel them away. */
PS_FN void add_spread(const struct totals *totals, uint32_t group, struct value value)
{
    uint64_t *origin = shared_words(totals, group) + 2;

    if (atomic_peek64(origin) == 0)
        atomic_claim64(origin, (uint64_t)(value.bits ^ INT64_MIN));

    double distance = float_of(value) - bits_as_float(atomic_peek64(origin) ^ (uint64_t)INT64_MIN);
    add_word(totals, group, 0, float_as_bits(distance));
    add_word(totals, group, 1, float_as_bits(distance * distance));
}

PS_FN void accumulate_value(const struct totals *totals, uint32_t group, struct value value)
{
    switch (totals->kind) {
    case PS_COUNT:
        add_word(totals, group, 0, 1);
        break;
    case PS_SUM_INT:
        add_pieces(totals, group, value.bits, 2);
        break;
    case PS_SUM_DECIMAL:
        add_pieces(totals, group, at_scale(value, PS_MAX_SCALE), 4);
        add_word(totals, group, 4, (uint64_t)value.aux);
        break;
    case PS_SPREAD:
        add_spread(totals, group, value);
        break;
    case PS_SUM_FLOAT:
        add_word(totals, group, 0, (uint64_t)value.bits);
        break;
    default:
        add_word(totals, group, 0,
                 (uint64_t)(value.bits ^ (totals->kind == PS_LEAST ? INT64_MAX : INT64_MIN)));
    }
}

PS_FN struct totals totals_of(const struct batch *batch, struct ps_accumulator accumulator)
{
    const struct ps_sink *sink = &batch->program->sink;
    struct totals totals = {batch->subtotals + accumulator.word * SUBTOTAL_COPIES + SUBTOTAL_COPY,
                            (uint8_t *)(record_words(&batch->job->sink, 1) + accumulator.word),
                            subtotal_groups(sink),
                            sink->word_count,
                            batch->job->sink.record_bytes,
                            accumulator.kind};
    return totals;
}

/* Callers pass a constant for a common `kind`, to get a loop without it. */
PS_FN void accumulate_lanes(const struct batch *batch, struct ps_accumulator accumulator,
                            const uint32_t *groups, uint32_t kind)
{
    struct totals totals = totals_of(batch, accumulator);
    uint32_t count = lane_count(batch);

    totals.kind = kind;
    for (uint32_t lane = 0; lane < count; lane++) {
        struct value value = batch_get(batch, accumulator.reg, lane);

        if (groups[lane] && !value.state)
            accumulate_value(&totals, groups[lane], value);
    }
}

PS_FN uint32_t string_bytes_of(const struct batch *batch, uint32_t lane)
{
    const struct ps_sink *sink = &batch->program->sink;
    uint32_t bytes = 0;

    for (uint32_t i = 0; i < sink->cell_count; i++) {
        struct value value = batch_get(batch, i, lane);

        bytes += value.state ? 0 : long_string_bytes(value, sink->classes[i]);
    }
    return bytes;
}

PS_FN uint32_t store_cells(const struct batch *batch, uint32_t lane, uint32_t number,
                           uint32_t string_offset)
{
    const struct ps_sink *sink = &batch->program->sink;
    const struct table *table = &batch->job->sink;

    for (uint32_t i = 0; i < sink->cell_count; i++)
        string_offset = cell_store(table, &record_cells(table, number)[i],
                                   cell_form(batch_get(batch, i, lane), sink->classes[i]),
                                   sink->classes[i], string_offset);
    return string_offset;
}

/* Returns the number of the first of `count` new records, or 0 if the table has failed. */
PS_FN uint32_t reserve_records(const struct table *table, uint32_t count, uint32_t string_bytes,
                               uint32_t *string_offset)
{
    uint32_t before;

    if (table_reserve(table, &table->counters->records, table->shape.record_capacity, count,
                      PS_OUT_OF_RECORDS, &before) &&
        table_reserve(table, &table->counters->string_bytes, table->shape.string_capacity,
                      string_bytes, PS_OUT_OF_STRINGS, string_offset))
        return before + 1;
    return 0;
}

PS_FN void append_lanes(const struct batch *batch, const uint8_t *outcomes)
{
    uint32_t count = lane_count(batch);
    uint32_t passed = 0;
    uint32_t string_bytes = 0;
    uint32_t string_offset;

    for (uint32_t lane = 0; lane < count; lane++) {
        passed += outcomes[lane] == ROW_PASSED;
        string_bytes += outcomes[lane] == ROW_PASSED ? string_bytes_of(batch, lane) : 0;
    }

    uint32_t number = reserve_records(&batch->job->sink, passed, string_bytes, &string_offset);
    for (uint32_t lane = 0; number && lane < count; lane++)
        if (outcomes[lane] == ROW_PASSED)
            string_offset = store_cells(batch, lane, number++, string_offset);
}

PS_FN uint32_t add_group(const struct batch *batch, uint32_t lane, uint32_t hash, uint32_t *bucket)
{
    const struct table *table = &batch->job->sink;
    uint32_t string_offset;
    uint32_t number = reserve_records(table, 1, string_bytes_of(batch, lane), &string_offset);

    if (number) {
        record_at(table, number)->hash = hash;
        store_cells(batch, lane, number, string_offset);
        for (uint32_t word = 0; word < table->shape.word_count; word++)
            record_words(table, number)[word] = 0;
    }
    store_release32(bucket, number ? number : BUCKET_FAILED);
    return number;
}

/* There are more buckets than records, so the search ends. Returns 0 if the table has failed. */
PS_FN uint32_t find_group(const struct batch *batch, uint32_t lane, uint32_t hash)
{
    const struct ps_sink *sink = &batch->program->sink;
    const struct table *table = &batch->job->sink;

    for (uint32_t at = hash;;) {
        uint32_t *bucket = &table->buckets[at & table->bucket_mask];
        uint32_t number = load_acquire32(bucket);

        if (number == 0 && atomic_claim32(bucket, BUCKET_BUSY))
            return add_group(batch, lane, hash, bucket);
        if (number == 0 || number == BUCKET_BUSY)
            continue;
        if (number == BUCKET_FAILED)
            return 0;
        if (record_at(table, number)->hash == hash &&
            record_holds_registers(batch, lane, table, number, sink->classes, sink->cell_count))
            return number;
        at++;
    }
}

PS_FN void find_groups(const struct batch *batch, const uint8_t *outcomes, uint32_t *groups)
{
    const struct ps_sink *sink = &batch->program->sink;
    uint32_t count = lane_count(batch);
    uint8_t states[PS_LANES];

    /* A table with no cells is made with its one record. */
    if (sink->cell_count == 0) {
        FOR_LANES(lane, count)
            groups[lane] = outcomes[lane] == ROW_PASSED;
        return;
    }
    hash_registers(batch, sink->classes, sink->cell_count, groups, states);
    for (uint32_t lane = 0; lane < count; lane++)
        groups[lane] = outcomes[lane] == ROW_PASSED ? find_group(batch, lane, groups[lane]) : 0;
}

PS_FN void accumulate(const struct batch *batch, const uint32_t *groups)
{
    const struct ps_sink *sink = &batch->program->sink;

    for (uint32_t i = 0; i < sink->accumulator_count; i++) {
        struct ps_accumulator accumulator = sink->accumulators[i];

        if (accumulator.kind == PS_COUNT)
            accumulate_lanes(batch, accumulator, groups, PS_COUNT);
        else if (accumulator.kind == PS_SUM_INT)
            accumulate_lanes(batch, accumulator, groups, PS_SUM_INT);
        else
            accumulate_lanes(batch, accumulator, groups, accumulator.kind);
    }
}

PS_FN void group_lanes(const struct batch *batch, const uint8_t *outcomes)
{
    uint32_t groups[PS_LANES];

    find_groups(batch, outcomes, groups);
    accumulate(batch, groups);
}

PS_FN void sink_lanes(struct batch *batch)
{
    uint32_t count = batch->count;
    uint8_t outcomes[PS_LANES];

    FOR_LANES(lane, count)
        outcomes[lane] = PS_VALID;
    for (uint32_t reg = 0; reg < batch->program->sink.register_count; reg++)
        FOR_LANES(lane, count)
            outcomes[lane] |= batch->registers->state[reg][lane];
    FOR_LANES(lane, count)
        outcomes[lane] = outcome_of(outcomes[lane], true);

    if (batch->program->sink.kind == PS_SINK_GROUP)
        BY_DEVICE(cpu_group_lanes(batch, outcomes), group_lanes(batch, outcomes));
    else
        append_lanes(batch, outcomes);
    keep_lanes(batch, outcomes);
}

/* Merges one subtotal of one group into its record, and zeroes it. */
PS_FN void flush_subtotals(const struct batch *batch, uint32_t accumulator_number, uint32_t group)
{
    struct ps_accumulator accumulator = batch->program->sink.accumulators[accumulator_number];
    struct totals totals = totals_of(batch, accumulator);
    uint32_t words = accumulator.kind == PS_SPREAD ? 2 : PS_ACCUMULATOR_WORDS(accumulator.kind);

    for (uint32_t word = 0; word < words; word++) {
        enum merge merge = merge_of(accumulator.kind, word);
        uint64_t *copies = totals.subtotals - SUBTOTAL_COPY +
                           ((group - 1) * totals.word_count + word) * SUBTOTAL_COPIES;
        uint64_t sum = 0;

        for (uint32_t i = 0; i < SUBTOTAL_COPIES; i++) {
            uint64_t *copy = &copies[(i + SUBTOTAL_COPY) % SUBTOTAL_COPIES];

            sum = merged(merge, sum, *copy);
            *copy = 0;
        }
        merge_shared(merge, shared_words(&totals, group) + word, sum);
    }
}

#endif
