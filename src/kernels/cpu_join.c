/* Indexing a join's table, and probing one that has a single integer key. */
#include "kernels/join.h"

#define RECORDS_AHEAD 16

void cpu_index_records(const struct scan_job *job)
{
    struct table table = job->sink;
    uint32_t last = job->first_record + job->record_count;

    for (uint32_t number = job->first_record + 1; number <= last; number++) {
        if (table.shape.key_count == 1) {
            int64_t later = record_cells(&table, min32(number + RECORDS_AHEAD, last))->bits;

            PREFETCH(&table.buckets[hash_of_integer(later) & table.bucket_mask]);
        }
        index_record(&table, number);
    }
}

/* Most chains are a single record. That one is then settled with no search. */
PS_FN void follow_chains(struct batch *restrict batch, uint32_t level, const uint32_t *lanes,
                         uint32_t count, uint8_t *outcomes)
{
    const struct table *table = &batch->job->joins[level];
    const int64_t *keys = batch->registers->bits[0];
    const uint8_t *states = batch->registers->state[0];
    uint32_t hashes[PS_LANES];
    uint32_t heads[PS_LANES];
    uint32_t longer[PS_LANES];
    uint32_t longer_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = hash_of_integer(keys[lanes[i]]);
        heads[i] = table->buckets[hashes[i] & table->bucket_mask] & -(uint32_t)!states[lanes[i]];
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = batch->row[lanes[i]];
        uint32_t number = heads[i] - 1 < table->shape.record_capacity ? heads[i] : 1;
        bool settled = (number == heads[i]) & (record_at(table, number)->next == 0) &
                       (record_cells(table, number)->bits == keys[lanes[i]]);

        if (level >= batch->pinned[row]) {
            batch->registers->match[level][row] = number;
            batch->has_matched[row] &= (uint8_t)~(1u << level);
        }
        outcomes[lanes[i]] = ROW_PASSED;
        longer[longer_count] = i;
        longer_count += !settled;
    }
    for (uint32_t n = 0; n < longer_count; n++) {
        uint32_t i = longer[n];

        outcomes[lanes[i]] = probe_lane(batch, lanes[i], level, hashes[i], heads[i]);
    }
}

FOR_EACH_CPU_LEVEL
bool cpu_probe(struct batch *restrict batch, uint32_t level)
{
    const struct ps_join *join = &batch->program->joins[level];
    const struct table *table = &batch->job->joins[level];
    const int64_t *keys = batch->registers->bits[0];
    const uint8_t *states = batch->registers->state[0];
    struct key_bitmap bitmap = key_bitmap_of(table);
    uint32_t count = batch->count;
    uint8_t outcomes[PS_LANES];
    uint32_t lanes[PS_LANES];

    if (!has_key_bitmap(join, table))
        return false;
    if (needs_match(join))
        for (uint32_t lane = 0; lane < count; lane++)
            outcomes[lane] = may_hold_key(bitmap, keys[lane]);
    FOR_LANES(lane, count)
        outcomes[lane] = outcome_of(
            states[lane], !needs_match(join) || ((states[lane] == PS_VALID) & outcomes[lane]));
    follow_chains(batch, level, lanes, cpu_list_flags(outcomes, count, lanes), outcomes);
    keep_lanes(batch, outcomes);
    return true;
}
