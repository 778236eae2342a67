/*
 * The program validator. It follows the class of every register, so a kernel dereferences only
 * addresses that came from a page or from the program, and indexes tables only by real scales.
 */
#include "protocol/program.h"

#include <string.h>

const struct ps_signature ps_signatures[PS_OPCODE_COUNT] = {
#define SIGNATURE(name, function, result, a, b, c, strict) \
    [PS_OP_##name] = {PS_##result, {PS_##a, PS_##b, PS_##c}},
    PS_OPERATORS(SIGNATURE)
#undef SIGNATURE
};

static bool within(const struct ps_program *program, uint64_t offset, uint64_t bytes)
{
    return offset <= program->bytes && bytes <= program->bytes - offset;
}

static bool array_within(const struct ps_program *program, uint32_t offset, uint64_t bytes)
{
    return offset % 8 == 0 && within(program, offset, bytes);
}

static const char *check_layout(const struct ps_program *program, size_t bytes)
{
    if (bytes < sizeof(*program) || bytes > PS_MAX_PROGRAM_BYTES || program->bytes != bytes)
        return "wrong program size";
    if (program->attribute_count > PS_MAX_ATTRIBUTES ||
        program->instruction_count > PS_MAX_INSTRUCTIONS)
        return "too many attributes or instructions";
    if (!within(program, sizeof(*program),
                program->attribute_count * sizeof(struct ps_attribute)) ||
        !array_within(program, program->instructions_offset,
                      program->instruction_count * sizeof(struct ps_instruction)) ||
        !array_within(program, program->constants_offset,
                      program->constant_count * sizeof(struct ps_constant)))
        return "section outside the program";
    return NULL;
}

static const char *check_attributes(const struct ps_program *program)
{
    uint32_t always = 0;
    uint32_t on_recheck = 0;

    for (uint32_t i = 0; i < program->attribute_count; i++) {
        const struct ps_attribute *attribute = &PS_ATTRIBUTES(program)[i];
        uint8_t mask = attribute->align_mask;

        if (attribute->length <= 0 && attribute->length != PS_VARLENA)
            return "bad attribute length";
        if (mask > 7 || (mask & (mask + 1)) != 0)
            return "bad attribute alignment";
        if (attribute->output > PS_OUTPUT_ALWAYS)
            return "bad attribute output";
        if (!array_within(program, attribute->missing_offset, attribute->missing_bytes))
            return "missing value outside the program";
        always += attribute->output == PS_OUTPUT_ALWAYS;
        on_recheck += attribute->output != PS_OUTPUT_NEVER;
    }
    if (program->output_columns[0] != always || program->output_columns[1] != on_recheck)
        return "wrong number of output columns";
    return NULL;
}

static const char *check_constants(const struct ps_program *program)
{
    for (uint32_t i = 0; i < program->constant_count; i++) {
        const struct ps_constant *constant = &PS_CONSTANTS(program)[i];
        uint8_t value_class = constant->value_class;

        if (value_class == PS_NONE || value_class >= PS_SAME || constant->state > PS_UNDECIDED)
            return "bad constant";
        if (value_class == PS_DECIMAL && (uint32_t)constant->aux > PS_MAX_SCALE)
            return "bad constant scale";
        if ((value_class == PS_BYTES || value_class == PS_NUMERIC) &&
            !within(program, (uint64_t)constant->bits, (uint32_t)constant->aux))
            return "constant outside the program";
    }
    return NULL;
}

static bool column_loads_as(const struct ps_attribute *attribute, uint32_t value_class)
{
    int length = attribute->length;
    bool aligned = attribute->align_mask == length - 1;

    switch (value_class) {
    case PS_NONE:
        return true;
    case PS_INT:
        return aligned;
    case PS_FLOAT:
        return aligned && length >= 4;
    case PS_DECIMAL:
    case PS_NUMERIC:
        return length == PS_VARLENA;
    case PS_BYTES:
        return true;
    default:
        return false;
    }
}

static bool is_set_operator(uint8_t opcode)
{
    return opcode == PS_OP_IN_INT || opcode == PS_OP_IN_FLOAT || opcode == PS_OP_IN_NUMERIC ||
           opcode == PS_OP_IN_BYTES;
}

static bool set_is_valid(const struct ps_program *program, const struct ps_instruction *step)
{
    if ((uint64_t)(uint32_t)step->imm + step->count > program->constant_count)
        return false;
    for (uint32_t i = 0; i < step->count; i++)
        if (PS_CONSTANTS(program)[step->imm + i].value_class != ps_signatures[step->opcode].args[0])
            return false;
    return true;
}

static const char *check_operator(const struct ps_program *program,
                                  const struct ps_instruction *step, uint8_t *classes)
{
    const struct ps_signature *signature = &ps_signatures[step->opcode];
    uint8_t same = PS_NONE;

    for (int i = 0; i < PS_MAX_ARGS && signature->args[i] != PS_NONE; i++) {
        uint8_t held = classes[step->args[i]];

        if (signature->args[i] == PS_SAME && same == PS_NONE)
            same = held;
        if (held == PS_NONE || held != (signature->args[i] == PS_SAME ? same : signature->args[i]))
            return "argument of the wrong class";
    }
    if (is_set_operator(step->opcode) && !set_is_valid(program, step))
        return "bad set";
    classes[step->dst] = signature->result == PS_SAME ? same : signature->result;
    return NULL;
}

static bool range_is_valid(const struct ps_program *program, const struct ps_instruction *step,
                           uint8_t held)
{
    const struct ps_constant *bounds = &PS_CONSTANTS(program)[(uint32_t)step->imm];

    return (uint64_t)(uint32_t)step->imm + 2 <= program->constant_count &&
           (held == PS_INT || held == PS_DECIMAL) && bounds[0].value_class == held;
}

static bool registers_hold(const uint8_t *classes, const uint8_t *expected, size_t count)
{
    return !memchr(classes, PS_NONE, count) && memcmp(classes, expected, count) == 0;
}

static bool stage_is_valid(const struct ps_program *program, const struct ps_instruction *step,
                           const uint8_t *classes)
{
    const struct ps_join *join = &program->joins[step->slot % PS_MAX_JOINS];
    uint8_t held = classes[step->args[0]];

    switch (step->opcode) {
    case PS_OP_FILTER:
        return held == PS_INT;
    case PS_OP_RANGE:
        return range_is_valid(program, step, held);
    case PS_OP_PROBE:
        return step->slot < program->join_count &&
               registers_hold(classes, join->key_classes, join->key_count);
    case PS_OP_MATCH:
        return step->slot < program->join_count && held == PS_INT;
    case PS_OP_TALLY:
        return step->slot <= program->join_count;
    default:
        return program->sink.kind != PS_SINK_NONE &&
               registers_hold(classes, program->sink.classes, program->sink.register_count);
    }
}

/* What is known at a point in the program. */
struct flow {
    uint8_t classes[PS_REGISTERS];
    uint32_t probes;
};

static const char *check_instruction(const struct ps_program *program,
                                     const struct ps_instruction *step, struct flow *flow)
{
    uint8_t *classes = flow->classes;

    if (step->opcode == PS_OP_NONE || step->opcode >= PS_OPCODE_COUNT)
        return "unknown opcode";
    if ((step->dst | step->args[0] | step->args[1] | step->args[2]) >= PS_REGISTERS)
        return "register out of range";
    if (step->opcode > PS_OP_SINK)
        return check_operator(program, step, classes);
    if (step->opcode >= PS_OP_FILTER) {
        if (!stage_is_valid(program, step, classes) ||
            (step->opcode == PS_OP_PROBE && step->slot != flow->probes) ||
            (step->opcode == PS_OP_MATCH && step->slot >= flow->probes))
            return "bad stage";
        flow->probes += step->opcode == PS_OP_PROBE;
        memset(classes, PS_NONE, PS_REGISTERS);
        return NULL;
    }
    if (step->opcode == PS_OP_CONSTANT) {
        if ((uint32_t)step->imm >= program->constant_count)
            return "constant out of range";
        classes[step->dst] = PS_CONSTANTS(program)[step->imm].value_class;
        return NULL;
    }

    uint32_t column = (uint32_t)step->imm;
    if (step->opcode == PS_OP_COLUMN
            ? column >= program->attribute_count ||
                  !column_loads_as(&PS_ATTRIBUTES(program)[column], step->count)
            : step->slot >= flow->probes || column >= program->joins[step->slot].cell_count ||
                  step->count >= PS_SAME || step->count == PS_DECIMAL)
        return "bad column";
    classes[step->dst] = step->count == PS_NONE ? PS_INT : (uint8_t)step->count;
    return NULL;
}

static const char *check_joins(const struct ps_program *program)
{
    if (program->join_count > (program->sink.kind == PS_SINK_NONE ? 0 : PS_MAX_JOINS))
        return "too many joins";
    for (uint32_t i = 0; i < program->join_count; i++) {
        const struct ps_join *join = &program->joins[i];

        if (join->kind > PS_JOIN_ANTI || join->table >= PS_MAX_TABLES ||
            join->table == program->sink.table || join->key_count > PS_MAX_JOIN_KEYS ||
            join->key_count > join->cell_count)
            return "bad join";
    }
    return NULL;
}

static const char *check_sink(const struct ps_sink *sink)
{
    if (sink->kind > PS_SINK_GROUP || sink->table >= PS_MAX_TABLES ||
        sink->register_count > PS_REGISTERS || sink->cell_count > sink->register_count ||
        sink->accumulator_count > (sink->kind == PS_SINK_GROUP ? PS_MAX_ACCUMULATORS : 0) ||
        sink->word_count > PS_MAX_WORDS)
        return "bad sink";
    for (uint32_t i = 0; i < sink->accumulator_count; i++) {
        const struct ps_accumulator *accumulator = &sink->accumulators[i];

        if (accumulator->kind >= PS_ACCUMULATOR_KINDS || accumulator->reg >= sink->register_count ||
            accumulator->word + PS_ACCUMULATOR_WORDS(accumulator->kind) > sink->word_count ||
            (accumulator->kind == PS_SUM_DECIMAL && sink->classes[accumulator->reg] != PS_DECIMAL))
            return "bad accumulator";
    }
    return NULL;
}

const char *ps_program_validate(const struct ps_program *program, size_t bytes)
{
    struct flow flow = {.probes = 0};
    const char *problem = check_layout(program, bytes);

    if (!problem)
        problem = check_attributes(program);
    if (!problem)
        problem = check_constants(program);
    if (!problem)
        problem = check_joins(program);
    if (!problem)
        problem = check_sink(&program->sink);
    for (uint32_t i = 0; !problem && i < program->instruction_count; i++)
        problem = check_instruction(program, &PS_INSTRUCTIONS(program)[i], &flow);
    return problem;
}
