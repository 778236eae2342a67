/* Merging two tables that one program has filled: each record goes through the sink again. */
#include "kernels/sink.h"

/* Two tables' sums of squares are around different origins. */
bool cpu_can_merge(const struct ps_program *program)
{
    for (uint32_t i = 0; i < program->sink.accumulator_count; i++)
        if (program->sink.accumulators[i].kind == PS_SPREAD)
            return false;
    return true;
}

static void merge_words(const struct ps_sink *sink, uint64_t *to, const uint64_t *from)
{
    for (uint32_t i = 0; i < sink->accumulator_count; i++) {
        struct ps_accumulator accumulator = sink->accumulators[i];

        for (uint32_t word = 0; word < PS_ACCUMULATOR_WORDS(accumulator.kind); word++)
            merge_shared(merge_of(accumulator.kind, word), &to[accumulator.word + word],
                         from[accumulator.word + word]);
    }
}

/* As many as the batch has lanes, from number `first` on. */
static void merge_records(struct batch *batch, const struct table *from, uint32_t first)
{
    const struct ps_sink *sink = &batch->program->sink;
    uint8_t outcomes[PS_LANES];
    uint32_t groups[PS_LANES];

    for (uint32_t lane = 0; lane < batch->count; lane++) {
        const struct ps_cell *cells = record_cells(from, first + lane);

        outcomes[lane] = ROW_PASSED;
        for (uint32_t i = 0; i < sink->cell_count; i++)
            batch_put(batch, i, lane,
                      cell_value(from, &cells[i], is_string_class(sink->classes[i])),
                      sink->classes[i]);
    }
    if (sink->kind != PS_SINK_GROUP) {
        append_lanes(batch, outcomes);
        return;
    }
    find_groups(batch, outcomes, groups);
    for (uint32_t lane = 0; lane < batch->count; lane++)
        if (groups[lane])
            merge_words(sink, record_words(&batch->job->sink, groups[lane]),
                        record_words(from, first + lane));
}

void cpu_merge_table(struct batch *batch, const struct table *from)
{
    const struct table *to = &batch->job->sink;
    struct ps_table_counters used = *from->counters;

    table_fail(to, used.failures);
    if (to->counters->failures)
        return;
    used.records = min32(used.records, from->shape.record_capacity);
    for (uint32_t done = 0; done < used.records; done += PS_LANES) {
        batch->count = min32(used.records - done, PS_LANES);
        merge_records(batch, from, done + 1);
    }
    for (uint32_t i = 0; i < min32(used.leftovers, PS_MAX_LEFTOVERS); i++)
        table_add_leftover(to, from->leftovers[i]);
    for (uint32_t i = 0; i <= batch->program->join_count; i++)
        to->counters->rows[i] += used.rows[i];
}
