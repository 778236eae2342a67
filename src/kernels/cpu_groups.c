/* Finding a batch's groups a column at a time, and summing a few groups in vector registers. */
#include "kernels/sink.h"

/* With more than these, updating memory for each row is quicker than a loop for each group. */
#define FEW_GROUPS 8

/* So wide a value can be added up over a batch. */
#define SUMMABLE_WIDTH 53

/* A register in the form of cells. */
struct key_column {
    int64_t bits[PS_LANES];
    uint64_t tags[PS_LANES]; /* the length or scale, then the state */
    bool has_long_strings;   /* then it has no form, and the general code compares it */
};

#define TAG_BITS ((1ull << 40) - 1)

PS_FN void form_keys(const struct batch *batch, uint32_t reg, struct key_column *column)
{
    const struct registers *registers = batch->registers;
    uint8_t value_class = batch->program->sink.classes[reg];
    uint32_t aux_bits = value_class == PS_INT || value_class == PS_FLOAT ? 0 : UINT32_MAX;
    uint32_t count = batch->count;
    uint32_t longest = 0;

    FOR_LANES(lane, count) {
        bool valid = !registers->state[reg][lane];
        uint32_t aux = (uint32_t)registers->aux[reg][lane] & aux_bits & -(uint32_t)valid;

        column->bits[lane] = registers->bits[reg][lane] & -(int64_t)valid;
        column->tags[lane] = aux | (uint64_t)!valid * PS_NULL << 32;
        longest = aux > longest ? aux : longest;
    }
    column->has_long_strings = is_string_class(value_class) && longest > PS_INLINE_BYTES;
    if (!is_string_class(value_class) || column->has_long_strings)
        return;

    static const uint8_t nothing[PS_INLINE_BYTES];
    FOR_LANES(lane, count)
        column->bits[lane] |= (int64_t)(uintptr_t)nothing & -(int64_t)(column->tags[lane] >> 32);
    for (uint32_t lane = 0; lane < count; lane++)
        column->bits[lane] = (int64_t)(load64((const uint8_t *)(uintptr_t)column->bits[lane]) &
                                       first_bytes[(uint32_t)column->tags[lane]]);
}

/* The same hashes as hash_registers() gives. */
PS_FN void hash_keys(const struct batch *batch, struct key_column *columns, uint32_t *hashes)
{
    uint32_t count = batch->count;
    uint64_t partial[PS_LANES];
    uint8_t states[PS_LANES];

    FOR_LANES(lane, count)
        partial[lane] = states[lane] = 0;
    for (uint32_t reg = 0; reg < batch->program->sink.cell_count; reg++) {
        struct key_column *column = &columns[reg];

        form_keys(batch, reg, column);
        if (column->has_long_strings)
            hash_register(batch, reg, PS_BYTES, partial, states);
        else
            FOR_LANES(lane, count)
                partial[lane] = hash_word(partial[lane] + (column->tags[lane] >> 32),
                                          (uint64_t)column->bits[lane]);
    }
    FOR_LANES(lane, count)
        hashes[lane] = hash_finish(partial[lane]);
}

PS_FN void compare_keys(const struct batch *batch, uint32_t reg, const struct key_column *column,
                        const uintptr_t *cells, uint8_t *misses)
{
    uint32_t count = batch->count;

    if (column->has_long_strings)
        for (uint32_t lane = 0; lane < count; lane++)
            misses[lane] |=
                !cell_holds(&batch->job->sink, (const struct ps_cell *)cells[lane] + reg,
                            cell_form(batch_get(batch, reg, lane), PS_BYTES), PS_BYTES);
    else
        for (uint32_t lane = 0; lane < count; lane++) {
            const struct ps_cell *cell = (const struct ps_cell *)cells[lane] + reg;
            uint64_t tag = load64((const uint8_t *)&cell->aux) & TAG_BITS;

            misses[lane] |=
                ((uint64_t)(cell->bits ^ column->bits[lane]) | (tag ^ column->tags[lane])) != 0;
        }
}

/* Most rows belong to the group in their first bucket. The others search for theirs. */
FOR_EACH_CPU_LEVEL
static void look_up_groups(const struct batch *restrict batch, const uint8_t *outcomes,
                           uint32_t *restrict groups)
{
    static const struct ps_cell no_cells[PS_REGISTERS];
    struct table table = batch->job->sink;
    uint32_t count = batch->count;
    struct key_column columns[PS_REGISTERS];
    uintptr_t cells[PS_LANES];
    uint32_t hashes[PS_LANES];
    uint32_t lanes[PS_LANES];
    uint8_t misses[PS_LANES];

    hash_keys(batch, columns, hashes);
    for (uint32_t lane = 0; lane < count; lane++)
        groups[lane] = load_acquire32(&table.buckets[hashes[lane] & table.bucket_mask]);
    FOR_LANES(lane, count)
        misses[lane] = groups[lane] - 1 >= table.shape.record_capacity;
    FOR_LANES(lane, count) {
        uintptr_t found = -(uintptr_t)(groups[lane] - 1 < table.shape.record_capacity);

        cells[lane] = ((uintptr_t)record_cells(&table, groups[lane]) & found) |
                      ((uintptr_t)no_cells & ~found);
    }
    for (uint32_t reg = 0; reg < batch->program->sink.cell_count; reg++)
        compare_keys(batch, reg, &columns[reg], cells, misses);
    FOR_LANES(lane, count) {
        misses[lane] &= outcomes[lane];
        groups[lane] &= -(uint32_t)(outcomes[lane] == ROW_PASSED);
    }
    for (uint32_t i = 0, missed = cpu_list_flags(misses, count, lanes); i < missed; i++)
        groups[lanes[i]] = find_group(batch, lanes[i], hashes[lanes[i]]);
}

/* A batch's rows in each of a few groups. */
struct members {
    uint32_t group_count;
    uint64_t groups[PS_LANES]; /* 0 for none; as wide as the values, to mask them */
    uint32_t counts[FEW_GROUPS + 1];
};

/* `states` may be NULL, for a register that is valid throughout. */
PS_FN void list_members(struct members *members, uint32_t count, const uint32_t *groups,
                        const uint8_t *states)
{
    uint32_t narrow[PS_LANES];

    FOR_LANES(lane, count)
        narrow[lane] = groups[lane] & -(uint32_t)(!states || !states[lane]);
    FOR_LANES(lane, count)
        members->groups[lane] = narrow[lane];
    for (uint32_t group = 1; group <= members->group_count; group++) {
        uint32_t found = 0;

        FOR_LANES(lane, count)
            found += narrow[lane] == group;
        members->counts[group] = found;
    }
}

PS_FN int64_t membership(const struct members *members, uint32_t lane, uint64_t group)
{
    return members->groups[lane] == group ? -1 : 0;
}

PS_FN int64_t reduce(const struct members *members, uint32_t group, const int64_t *values,
                     uint32_t count, uint32_t kind)
{
    int64_t flip = kind == PS_LEAST ? -1 : 0;
    int64_t greatest = INT64_MIN;
    int64_t sum = 0;

    if (kind == PS_SUM_INT || kind == PS_SUM_DECIMAL) {
        FOR_LANES(lane, count)
            sum += values[lane] & membership(members, lane, group);
        return sum;
    }
    FOR_LANES(lane, count) {
        int64_t value =
            ((values[lane] ^ flip ^ INT64_MIN) & membership(members, lane, group)) ^ INT64_MIN;

        greatest = value > greatest ? value : greatest;
    }
    return greatest ^ flip;
}

PS_FN bool accumulate_by_group(const struct batch *batch, struct ps_accumulator accumulator,
                               struct survey survey, const struct members *members)
{
    struct totals totals = totals_of(batch, accumulator);
    uint32_t kind = accumulator.kind;

    if (kind == PS_SUM_FLOAT || kind == PS_SPREAD ||
        ((kind == PS_SUM_INT || kind == PS_SUM_DECIMAL) && survey.width > SUMMABLE_WIDTH) ||
        (kind == PS_SUM_DECIMAL && survey.scale < 0))
        return false;
    for (uint32_t group = 1; group <= members->group_count; group++) {
        if (kind == PS_COUNT)
            add_word(&totals, group, 0, members->counts[group]);
        else if (members->counts[group] > 0)
            accumulate_value(
                &totals, group,
                make_value(reduce(members, group, batch->registers->bits[accumulator.reg],
                                  batch->count, kind),
                           survey.scale, PS_VALID));
    }
    return true;
}

FOR_EACH_CPU_LEVEL
static void accumulate_few(const struct batch *restrict batch, const uint32_t *groups,
                           uint32_t group_count)
{
    const struct ps_sink *sink = &batch->program->sink;
    struct members all;
    struct members valid;
    struct survey survey = {};

    all.group_count = valid.group_count = group_count;
    list_members(&all, batch->count, groups, NULL);
    for (uint32_t i = 0; i < sink->accumulator_count; i++) {
        struct ps_accumulator accumulator = sink->accumulators[i];
        uint32_t reg = accumulator.reg;

        if (i == 0 || reg != sink->accumulators[i - 1].reg) {
            survey = cpu_survey(batch, reg, sink->classes[reg] == PS_DECIMAL);
            if (!survey.all_valid)
                list_members(&valid, batch->count, groups, batch->registers->state[reg]);
        }
        if (!accumulate_by_group(batch, accumulator, survey, survey.all_valid ? &all : &valid))
            accumulate_lanes(batch, accumulator, groups, accumulator.kind);
    }
}

FOR_EACH_CPU_LEVEL
void cpu_group_lanes(const struct batch *restrict batch, const uint8_t *outcomes)
{
    uint32_t groups[PS_LANES];
    uint32_t last_group = 0;

    if (batch->program->sink.cell_count > 0)
        look_up_groups(batch, outcomes, groups);
    else
        find_groups(batch, outcomes, groups);
    FOR_LANES(lane, batch->count)
        last_group = groups[lane] > last_group ? groups[lane] : last_group;
    if (last_group <= FEW_GROUPS)
        accumulate_few(batch, groups, last_group);
    else
        accumulate(batch, groups);
}
