/*
 * The program validator. It follows the class of every register, so a kernel dereferences only
 * addresses that came from a page or from the program, and indexes tables only by real scales.
 */
#include "protocol/program.h"

#include <stdbool.h>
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

static const char *check_instruction(const struct ps_program *program,
                                     const struct ps_instruction *step, uint8_t *classes)
{
    if (step->opcode == PS_OP_NONE || step->opcode >= PS_OPCODE_COUNT)
        return "unknown opcode";
    if ((step->dst | step->args[0] | step->args[1] | step->args[2]) >= PS_REGISTERS)
        return "register out of range";

    switch (step->opcode) {
    case PS_OP_CONSTANT:
        if ((uint32_t)step->imm >= program->constant_count)
            return "constant out of range";
        classes[step->dst] = PS_CONSTANTS(program)[step->imm].value_class;
        return NULL;
    case PS_OP_COLUMN:
        if ((uint32_t)step->imm >= program->attribute_count ||
            !column_loads_as(&PS_ATTRIBUTES(program)[step->imm], step->count))
            return "bad column";
        classes[step->dst] = step->count == PS_NONE ? PS_INT : (uint8_t)step->count;
        return NULL;
    case PS_OP_FILTER:
        if (classes[step->args[0]] != PS_INT)
            return "filter on the wrong class";
        memset(classes, PS_NONE, PS_REGISTERS);
        return NULL;
    default:
        return check_operator(program, step, classes);
    }
}

const char *ps_program_validate(const struct ps_program *program, size_t bytes)
{
    uint8_t classes[PS_REGISTERS] = {PS_NONE};
    const char *problem = check_layout(program, bytes);

    if (!problem)
        problem = check_attributes(program);
    if (!problem)
        problem = check_constants(program);
    for (uint32_t i = 0; !problem && i < program->instruction_count; i++)
        problem = check_instruction(program, &PS_INSTRUCTIONS(program)[i], classes);
    return problem;
}
