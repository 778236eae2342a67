#include "pg/streamline.h"

/* Finding equal values takes time in the square of this. A longer stage stays as it is. */
#define MAX_VALUES 255
#define NO_REGISTER 0xff

/* A stage's instructions, with the numbers of earlier values as arguments and no destination. */
typedef struct Stage {
    struct ps_instruction values[MAX_VALUES];
    int count;
    uint8 held[PS_REGISTERS]; /* the value that each register ends up with */
} Stage;

static int argument_count(uint8 opcode)
{
    int count = 0;

    while (count < PS_MAX_ARGS && ps_signatures[opcode].args[count] != PS_NONE)
        count++;
    return count;
}

static bool same_value(const Builder *builder, const struct ps_instruction *a,
                       const struct ps_instruction *b)
{
    const struct ps_constant *constants = (const struct ps_constant *)builder->constants.data;

    if (a->opcode == PS_OP_CONSTANT && b->opcode == PS_OP_CONSTANT)
        return memcmp(&constants[a->imm], &constants[b->imm], sizeof(*constants)) == 0;
    return memcmp(a, b, sizeof(*a)) == 0;
}

static void number_values(const Builder *builder, const struct ps_instruction *steps, int count,
                          Stage *stage)
{
    stage->count = 0;
    for (int i = 0; i < count; i++) {
        struct ps_instruction value = steps[i];
        int number = 0;

        value.dst = 0;
        for (int n = 0; n < PS_MAX_ARGS; n++)
            value.args[n] = n < argument_count(value.opcode) ? stage->held[value.args[n]] : 0;
        while (number < stage->count && !same_value(builder, &stage->values[number], &value))
            number++;
        if (number == stage->count)
            stage->values[stage->count++] = value;
        stage->held[steps[i].dst] = (uint8)number;
    }
}

/* Columns by attribute, and then the rest as they came. Returns whether that is a change. */
static bool put_in_order(const Stage *stage, uint8 *order)
{
    const struct ps_instruction *values = stage->values;
    bool moved = false;
    int count = 0;

    for (int i = 0; i < stage->count; i++) {
        if (values[i].opcode != PS_OP_COLUMN)
            continue;

        int at = count++;
        for (; at > 0 && values[order[at - 1]].imm > values[i].imm; at--, moved = true)
            order[at] = order[at - 1];
        order[at] = (uint8)i;
    }
    for (int i = 0; i < stage->count; i++)
        if (values[i].opcode != PS_OP_COLUMN)
            order[count++] = (uint8)i;
    return moved;
}

typedef struct Allocation {
    uint8 homes[MAX_VALUES];
    uint16 uses[MAX_VALUES]; /* that are still to come */
    bool taken[PS_REGISTERS];
} Allocation;

/* The first `results` registers are kept for what the stage's last instruction reads. */
static void reserve_results(const Stage *stage, int results, Allocation *allocation)
{
    memset(allocation->homes, NO_REGISTER, sizeof(allocation->homes));
    for (int reg = 0; reg < results; reg++) {
        allocation->homes[stage->held[reg]] = (uint8)reg;
        allocation->uses[stage->held[reg]]++;
        allocation->taken[reg] = true;
    }
    for (int i = 0; i < stage->count; i++)
        for (int n = 0; n < argument_count(stage->values[i].opcode); n++)
            allocation->uses[stage->values[i].args[n]]++;
}

static bool place_value(Allocation *allocation, int number, struct ps_instruction *step)
{
    for (int n = 0; n < argument_count(step->opcode); n++) {
        uint8 argument = step->args[n];

        step->args[n] = allocation->homes[argument];
        allocation->taken[step->args[n]] = --allocation->uses[argument] > 0;
    }
    for (int reg = 0; reg < PS_REGISTERS && allocation->homes[number] == NO_REGISTER; reg++)
        if (!allocation->taken[reg])
            allocation->homes[number] = (uint8)reg;
    if (allocation->homes[number] == NO_REGISTER)
        return false;
    step->dst = allocation->homes[number];
    allocation->taken[step->dst] = true;
    return true;
}

/* Returns the new length, or 0 if there is nothing to gain or there are too few registers. */
static int rewrite(const Builder *builder, const struct ps_instruction *steps, int count,
                   int results, struct ps_instruction *to)
{
    Allocation allocation = {};
    uint8 order[MAX_VALUES] = {};
    Stage stage = {};

    number_values(builder, steps, count, &stage);
    if (!put_in_order(&stage, order) && stage.count == count)
        return 0;
    reserve_results(&stage, results, &allocation);
    for (int i = 0; i < stage.count; i++) {
        to[i] = stage.values[order[i]];
        if (!place_value(&allocation, order[i], &to[i]))
            return 0;
    }

    int length = stage.count;
    for (int reg = 0; reg < results; reg++) {
        uint8 home = allocation.homes[stage.held[reg]];

        /* COALESCE(x, x) is a copy. */
        if (home != reg)
            to[length++] = (struct ps_instruction){
                .opcode = PS_OP_COALESCE, .dst = (uint8)reg, .args = {home, home}};
    }
    return length;
}

static int results_of(const Builder *builder, const struct ps_instruction *last)
{
    if (last->opcode == PS_OP_SINK)
        return builder->header.sink.register_count;
    return last->opcode == PS_OP_PROBE ? builder->header.joins[last->slot].key_count : 1;
}

/* A stage never grows: each copy takes the place of a repeated value. */
void streamline(Builder *builder)
{
    struct ps_instruction *steps = (struct ps_instruction *)builder->instructions.data;
    int count = builder->instructions.len / (int)sizeof(*steps);
    int length = 0;

    for (int first = 0, last = 0; last < count; last++) {
        struct ps_instruction better[MAX_VALUES];

        if (steps[last].opcode < PS_OP_FILTER || steps[last].opcode > PS_OP_SINK)
            continue;

        int size = last - first;
        int new_size =
            size > 1 && size <= MAX_VALUES
                ? rewrite(builder, steps + first, size, results_of(builder, &steps[last]), better)
                : 0;

        size = new_size ? new_size : size;
        memmove(steps + length, new_size ? better : steps + first, (Size)size * sizeof(*steps));
        length += size;
        steps[length++] = steps[last];
        first = last + 1;
    }
    builder->instructions.len = length * (int)sizeof(*steps);
}
