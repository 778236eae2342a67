/*
 * Hash joins.
 *
 * A pass through the program pairs each row with one record of each join. A row with further
 * matches goes through again, advancing like an odometer: the last join that has a next record
 * moves on to it, those before it are pinned where they were, and those after it start afresh.
 */
#ifndef PENSTOCK_KERNELS_JOIN_H
#define PENSTOCK_KERNELS_JOIN_H

#include "kernels/batch.h"
#include "kernels/op_logic.h"
#include "kernels/record.h"

/* These bound a chunk's time, whatever the skew. A row that needs more is PostgreSQL's. */
#define MAX_PASSES 1024
#define MAX_CHAIN 4096
#define CHAIN_TOO_LONG UINT32_MAX

PS_FN void hash_register(const struct batch *batch, uint32_t reg, int value_class, uint64_t *hashes,
                         uint8_t *states)
{
    uint32_t count = batch->count;

    FOR_LANES(lane, count) {
        struct value value = batch_get(batch, reg, lane);

        states[lane] |= value.state;
        hashes[lane] = hash_form(hashes[lane], cell_form(value, value_class), value_class);
    }
}

/* Each lane's hash of the first registers, and the union of their states. */
PS_FN void hash_registers(const struct batch *batch, const uint8_t *classes, uint32_t key_count,
                          uint32_t *hashes, uint8_t *states)
{
    uint32_t count = batch->count;
    uint64_t partial[PS_LANES];

    FOR_LANES(lane, count) {
        partial[lane] = 0;
        states[lane] = PS_VALID;
    }
    for (uint32_t reg = 0; reg < key_count; reg++) {
        if (is_string_class(classes[reg]))
            hash_register(batch, reg, PS_BYTES, partial, states);
        else
            hash_register(batch, reg, PS_INT, partial, states);
    }
    FOR_LANES(lane, count)
        hashes[lane] = hash_finish(partial[lane]);
}

PS_FN bool record_holds_registers(const struct batch *batch, uint32_t lane,
                                  const struct table *table, uint32_t number,
                                  const uint8_t *classes, uint32_t count)
{
    const struct ps_cell *cells = record_cells(table, number);

    for (uint32_t i = 0; i < count; i++)
        if (!cell_holds(table, &cells[i], cell_form(batch_get(batch, i, lane), classes[i]),
                        classes[i]))
            return false;
    return true;
}

/* The first record of a chain, from `number` on, with the lane's keys; or 0. */
PS_FN uint32_t find_in_chain(const struct batch *batch, uint32_t lane, const struct ps_join *join,
                             const struct table *table, uint32_t number, uint32_t hash)
{
    for (uint32_t steps = 0; number; steps++) {
        if (steps == MAX_CHAIN || number > table->shape.record_capacity)
            return CHAIN_TOO_LONG;

        struct ps_record record = *record_at(table, number);
        if (record.hash == hash &&
            record_holds_registers(batch, lane, table, number, join->key_classes, join->key_count))
            break;
        number = record.next;
    }
    return number;
}

PS_FN bool needs_match(const struct ps_join *join)
{
    return join->kind == PS_JOIN_INNER || join->kind == PS_JOIN_SEMI;
}

PS_FN uint8_t probe_lane(struct batch *batch, uint32_t lane, uint32_t level, uint32_t hash,
                         uint32_t head)
{
    const struct ps_join *join = &batch->program->joins[level];
    const struct table *table = &batch->job->joins[level];
    uint32_t row = row_of(batch, lane);
    uint32_t *match = &batch->registers->match[level][row];
    uint32_t next = 0;

    if (level >= batch->pinned[row]) {
        *match = find_in_chain(batch, lane, join, table, head, hash);
        batch->has_matched[row] &= (uint8_t)~(1u << level);
    }
    if (*match && *match != CHAIN_TOO_LONG)
        next = find_in_chain(batch, lane, join, table, record_at(table, *match)->next, hash);
    if (*match == CHAIN_TOO_LONG || next == CHAIN_TOO_LONG)
        return ROW_UNDECIDED;
    if (next) {
        batch->registers->next_match[level][row] = next;
        batch->has_next[row] |= (uint8_t)(1u << level);
    }
    return *match || join->kind == PS_JOIN_LEFT || join->kind == PS_JOIN_ANTI;
}

/*
 * In several loops, so that a CPU waits for many buckets, and then many records, at once. Where a
 * row needs a match, an empty bucket settles it without a branch.
 */
PS_FN void probe(struct batch *batch, uint32_t level)
{
    const struct ps_join *join = &batch->program->joins[level];
    const struct table *table = &batch->job->joins[level];
    const uint32_t *buckets = table->buckets;
    uint32_t mask = table->bucket_mask;
    uint32_t count = lane_count(batch);
    uint32_t hashes[PS_LANES];
    uint32_t heads[PS_LANES];
    uint16_t open[PS_LANES];
    uint32_t open_count = 0;
    uint8_t outcomes[PS_LANES];

    hash_registers(batch, join->key_classes, join->key_count, hashes, outcomes);
    for (uint32_t lane = 0; lane < count; lane++) {
        uint8_t state = outcomes[lane];

        heads[lane] = buckets[hashes[lane] & mask] & -(uint32_t)(state == PS_VALID);
        outcomes[lane] = outcome_of(state, false);
        open[open_count] = (uint16_t)lane;
        open_count += (state < PS_UNDECIDED) & ((heads[lane] != 0) | !needs_match(join));
    }
    for (uint32_t i = 0; PS_LANES > 1 && i < open_count; i++)
        PREFETCH(record_at(table, heads[open[i]] + !heads[open[i]]));
    for (uint32_t i = 0; i < open_count; i++) {
        uint32_t lane = PS_LANES == 1 ? 0 : open[i];

        outcomes[lane] = probe_lane(batch, lane, level, hashes[lane], heads[lane]);
    }
    keep_lanes(batch, outcomes);
}

PS_FN uint8_t match_lane(struct batch *batch, uint32_t row, uint32_t level, struct value condition)
{
    uint8_t kind = batch->program->joins[level].kind;
    uint32_t *match = &batch->registers->match[level][row];
    uint8_t bit = (uint8_t)(1u << level);

    if (!*match)
        return ROW_PASSED;
    if (condition.state & PS_UNDECIDED)
        return ROW_UNDECIDED;
    if (known_to_be(condition, true)) {
        batch->has_matched[row] |= bit;
        if (kind == PS_JOIN_SEMI || kind == PS_JOIN_ANTI)
            batch->has_next[row] &= (uint8_t)~bit;
        return kind != PS_JOIN_ANTI;
    }
    if (kind == PS_JOIN_INNER || kind == PS_JOIN_SEMI ||
        ((batch->has_next[row] | batch->has_matched[row]) & bit))
        return ROW_REMOVED;
    *match = 0; /* nothing matched: the row goes on with NULLs */
    return ROW_PASSED;
}

PS_FN void match(struct batch *batch, uint32_t level, uint32_t reg)
{
    uint32_t count = batch->count;
    uint8_t outcomes[PS_LANES];

    FOR_LANES(lane, count)
        outcomes[lane] = match_lane(batch, row_of(batch, lane), level, batch_get(batch, reg, lane));
    keep_lanes(batch, outcomes);
}

PS_FN void load_joined(struct batch *batch, struct ps_instruction step)
{
    const struct table *table = &batch->job->joins[step.slot];
    uint32_t count = batch->count;

    FOR_LANES(lane, count) {
        uint32_t number = batch->registers->match[step.slot][row_of(batch, lane)];

        batch_put(batch, step.dst, lane,
                  number ? cell_value(table, &record_cells(table, number)[step.imm],
                                      is_string_class((int)step.count))
                         : null_value(),
                  PS_SAME);
    }
}

/* Sets a row up for another pass, if it has a pairing left. */
PS_FN bool advance_row(struct batch *batch, uint32_t row)
{
    uint32_t level = PS_MAX_JOINS - 1;

    if (!batch->has_next[row])
        return false;
    while (!(batch->has_next[row] >> level))
        level--;
    batch->registers->match[level][row] = batch->registers->next_match[level][row];
    batch->pinned[row] = (uint8_t)(level + 1);
    batch->has_next[row] = 0;
    return true;
}

/* A row that is going through again has been counted up to the join that advanced. */
PS_FN void tally(struct batch *batch, uint32_t joins_passed)
{
    uint32_t count = batch->count;
    uint32_t fresh = 0;

    if (batch->program->join_count == 0)
        fresh = count;
    else
        FOR_LANES(lane, count)
            fresh += batch->pinned[row_of(batch, lane)] <= joins_passed;
    batch->registers->tallies[joins_passed] += fresh;
}

#endif
