/* Random programs that the validator accepts. */
#include <string.h>

#include "sample.h"
#include "target.h"

#define MAX_STEPS 128

struct draft {
    struct ps_program header;
    struct ps_attribute attributes[TYPE_COUNT];
    struct ps_instruction steps[MAX_STEPS];
    struct ps_constant constants[MAX_STEPS];
    uint32_t data_bytes;
    uint8_t data[SAMPLE_PROGRAM_BYTES / 2];
};

#define NAME(name, ...) [PS_OP_##name] = #name,
static const char *const names[PS_OPCODE_COUNT] = {PS_OPERATORS(NAME)};

bool sample_takes_set(uint8_t opcode)
{
    return strncmp(names[opcode], "IN_", 3) == 0;
}

/* What an operator's argument of class BYTES is, going by the operator's name. */
static enum sample_type type_of_bytes(uint8_t opcode, int argument)
{
    static const struct {
        const char *part;
        enum sample_type types[PS_MAX_ARGS];
    } guesses[] = {
        {"EXISTS_EACH", {TYPE_JSONB, 0, TYPE_TEXT_ARRAY}},
        {"JSON_EXISTS", {TYPE_JSONB, 0, TYPE_TEXT}},
        {"JSON", {TYPE_JSONB, TYPE_TEXT, TYPE_JSONB}},
        {"NET", {TYPE_INET, TYPE_INET}},
        {"INTERVAL", {TYPE_INTERVAL, TYPE_INTERVAL, TYPE_STEPS}},
        {"HASHED_BYTES", {TYPE_TEXT, TYPE_TEXT_SET}},
        {"HASHED_INT", {0, TYPE_INT_SET}},
        {"ANY_BYTES", {TYPE_TEXT, TYPE_TEXT_ARRAY}},
        {"SUBSCRIPT_BYTES", {TYPE_TEXT_ARRAY}},
        {"ANY_INT", {0, TYPE_INT_ARRAY}},
        {"SUBSCRIPT_INT", {TYPE_INT_ARRAY}},
        {"CARDINALITY", {TYPE_INT_ARRAY}},
        {"ARRAY", {TYPE_INT_ARRAY, TYPE_INT_ARRAY}},
        {"LOCAL", {0, TYPE_STEPS}},
        {"INSTANT", {0, TYPE_STEPS}},
        {"ZONED", {0, TYPE_STEPS}},
        {"ENUM", {0, TYPE_STEPS}},
    };

    for (size_t i = 0; i < sizeof(guesses) / sizeof(*guesses); i++)
        if (strstr(names[opcode], guesses[i].part))
            return guesses[i].types[argument];
    return TYPE_TEXT;
}

static enum sample_type type_of_class(uint8_t value_class)
{
    static const enum sample_type integers[] = {TYPE_BOOL, TYPE_INT2, TYPE_INT4, TYPE_INT8};

    return value_class == PS_INT     ? integers[sample_below(4)]
           : value_class == PS_FLOAT ? TYPE_FLOAT4 + sample_below(2)
           : value_class == PS_BYTES ? TYPE_TEXT
                                     : TYPE_NUMERIC;
}

struct ps_instruction sample_operator(uint8_t opcode, enum sample_type *types)
{
    struct ps_instruction step = {.opcode = opcode, .args = {0, 1, 2}};

    step.imm =
        (int32_t)(sample_below(2) ? sample_below(PS_WHOLE_EPOCH + 1) : 16 << sample_below(4));
    step.count = sample_below(2);
    for (int i = 0; i < PS_MAX_ARGS; i++) {
        uint8_t value_class = ps_signatures[opcode].args[i];

        types[i] = value_class == PS_BYTES ? type_of_bytes(opcode, i) : type_of_class(value_class);
        if (types[i] == TYPE_INT_ARRAY || types[i] == TYPE_TEXT_ARRAY)
            step.count = types[i] == TYPE_INT_ARRAY ? 4 : 0;
    }
    return step;
}

struct ps_constant sample_constant(uint8_t value_class, enum sample_type type, struct sample *bytes)
{
    struct ps_constant constant = {.value_class = value_class};

    bytes->length = 0;
    if (value_class == PS_BYTES || value_class == PS_NUMERIC) {
        *bytes = sample_value(type);
        constant.aux = (int32_t)bytes->length;
        return constant;
    }

    struct sample number = sample_value(value_class == PS_FLOAT ? TYPE_FLOAT8 : TYPE_INT8);
    memcpy(&constant.bits, number.bytes, sizeof(constant.bits));
    constant.aux = value_class == PS_DECIMAL ? 2 * (int32_t)sample_below(PS_MAX_SCALE / 2 + 1) : 0;
    return constant;
}

static void add_step(struct draft *draft, struct ps_instruction step)
{
    REQUIRE(draft->header.instruction_count < MAX_STEPS);
    draft->steps[draft->header.instruction_count++] = step;
}

/* The data comes right after the attributes, so its offsets are known from the start. */
static uint32_t add_data(struct draft *draft, const struct sample *bytes)
{
    uint32_t at = draft->data_bytes;

    REQUIRE(bytes->length <= sizeof(draft->data) - at);
    memcpy(draft->data + at, bytes->bytes, bytes->length);
    draft->data_bytes += (bytes->length + 7) & ~7u;
    return sizeof(draft->header) + sizeof(draft->attributes) + at;
}

static int32_t add_constant(struct draft *draft, uint8_t value_class, enum sample_type type)
{
    struct sample bytes;
    struct ps_constant constant = sample_constant(value_class, type, &bytes);

    if (value_class == PS_BYTES || value_class == PS_NUMERIC)
        constant.bits = add_data(draft, &bytes);
    draft->constants[draft->header.constant_count] = constant;
    return (int32_t)draft->header.constant_count++;
}

static void load(struct draft *draft, uint8_t dst, uint8_t value_class, enum sample_type type)
{
    struct ps_instruction step = {
        .opcode = PS_OP_COLUMN, .dst = dst, .imm = (int32_t)type, .count = value_class};

    if (dst > 0 && sample_below(2)) {
        step.opcode = PS_OP_CONSTANT;
        step.imm = add_constant(draft, value_class, type);
    }
    add_step(draft, step);
}

static uint8_t load_any(struct draft *draft, uint8_t dst)
{
    uint8_t value_class = PS_INT + sample_below(PS_SAME - PS_INT);

    load(draft, dst, value_class, type_of_class(value_class));
    return value_class;
}

static void add_range(struct draft *draft)
{
    uint8_t value_class = sample_below(2) ? PS_INT : PS_DECIMAL;
    int32_t low = add_constant(draft, value_class, TYPE_INT8);

    draft->constants[add_constant(draft, value_class, TYPE_INT8)].bits = INT64_MAX;
    draft->constants[low].aux = value_class == PS_DECIMAL ? 2 : 0;
    load(draft, 0, value_class, type_of_class(value_class));
    add_step(draft,
             (struct ps_instruction){.opcode = PS_OP_RANGE, .imm = low, .count = sample_below(2)});
}

static void add_filter(struct draft *draft)
{
    uint8_t opcode = PS_OP_SINK + 1 + sample_below(PS_OPCODE_COUNT - PS_OP_SINK - 1);
    const struct ps_signature *signature = &ps_signatures[opcode];
    enum sample_type types[PS_MAX_ARGS];
    struct ps_instruction step = sample_operator(opcode, types);

    for (uint8_t i = 0; i < PS_MAX_ARGS && signature->args[i] != PS_NONE; i++)
        load(draft, i, signature->args[i] == PS_SAME ? PS_NUMERIC : signature->args[i], types[i]);
    if (sample_takes_set(opcode)) {
        step.imm = add_constant(draft, signature->args[0], types[0]);
        step.count = 2;
        add_constant(draft, signature->args[0], types[0]);
    }
    add_step(draft, step);
    if (signature->result != PS_INT || sample_below(2))
        add_step(draft, (struct ps_instruction){.opcode = PS_OP_IS_NULL, .imm = 1});
    add_step(draft, (struct ps_instruction){.opcode = PS_OP_FILTER});
}

static void add_join(struct draft *draft)
{
    uint8_t slot = draft->header.join_count++;
    uint8_t key_class = sample_below(4) ? PS_INT : PS_BYTES;

    draft->header.joins[slot] = (struct ps_join){
        sample_below(PS_JOIN_ANTI + 1), SAMPLE_JOIN_TABLE, 1, SAMPLE_JOIN_CELLS, {key_class}};
    load(draft, 0, key_class, type_of_class(key_class));
    add_step(draft, (struct ps_instruction){.opcode = PS_OP_PROBE, .slot = slot});
    add_step(draft, (struct ps_instruction){
                        .opcode = PS_OP_JOINED, .slot = slot, .imm = 0, .count = PS_INT});
    add_step(draft, (struct ps_instruction){.opcode = PS_OP_MATCH, .slot = slot});
    add_step(draft, (struct ps_instruction){.opcode = PS_OP_TALLY, .slot = slot + 1});
}

static void add_sink(struct draft *draft, enum ps_sink_kind kind)
{
    struct ps_sink *sink = &draft->header.sink;

    *sink =
        (struct ps_sink){.kind = kind, .table = SAMPLE_SINK_TABLE, .cell_count = sample_below(3)};
    while (sink->register_count <= sink->cell_count) {
        sink->classes[sink->register_count] = load_any(draft, sink->register_count);
        sink->register_count++;
    }
    if (draft->header.join_count > 0) {
        add_step(draft,
                 (struct ps_instruction){.opcode = PS_OP_JOINED, .imm = 1, .count = PS_BYTES});
        sink->classes[0] = PS_BYTES;
    }
    while (kind == PS_SINK_GROUP && sink->accumulator_count < 3) {
        struct ps_accumulator next = {sample_below(PS_ACCUMULATOR_KINDS), sink->cell_count,
                                      sink->word_count};

        if (next.kind == PS_SUM_DECIMAL && sink->classes[next.reg] != PS_DECIMAL)
            continue;
        sink->accumulators[sink->accumulator_count++] = next;
        sink->word_count += PS_ACCUMULATOR_WORDS(next.kind);
    }
    add_step(draft, (struct ps_instruction){.opcode = PS_OP_SINK});
}

static void describe_columns(struct draft *draft)
{
    draft->header.attribute_count = TYPE_COUNT;
    for (uint32_t i = 0; i < TYPE_COUNT; i++) {
        struct ps_attribute *attribute = &draft->attributes[i];

        *attribute = sample_attribute(i);
        attribute->output = sample_below(2) ? PS_OUTPUT_NEVER : 1 + sample_below(2);
        draft->header.output_columns[0] += attribute->output == PS_OUTPUT_ALWAYS;
        draft->header.output_columns[1] += attribute->output != PS_OUTPUT_NEVER;
        if (sample_below(4) == 0) {
            /* Its first byte is also a varlena header, of these 16. */
            struct sample missing = {16, {16 << 1 | 1}};

            attribute->missing_offset = add_data(draft, &missing);
            attribute->missing_bytes = missing.length;
        }
    }
}

static uint32_t add_section(union sample_program *program, const void *bytes, size_t size)
{
    uint32_t offset = program->header.bytes;

    memcpy(program->bytes + offset, bytes, size);
    program->header.bytes += size;
    return offset;
}

void sample_program(union sample_program *program, enum ps_sink_kind sink, uint32_t joins)
{
    struct draft draft = {.header = {.bytes = sizeof(draft.header), .utf8 = sample_below(2)}};

    describe_columns(&draft);
    if (sample_below(3) == 0)
        add_range(&draft);
    for (uint32_t filters = sample_below(sink ? 2 : 3); filters > 0; filters--)
        add_filter(&draft);
    while (draft.header.join_count < joins)
        add_join(&draft);
    if (sink)
        add_sink(&draft, sink);

    program->header = draft.header;
    add_section(program, draft.attributes, sizeof(draft.attributes));
    add_section(program, draft.data, draft.data_bytes);
    program->header.instructions_offset =
        add_section(program, draft.steps, draft.header.instruction_count * sizeof(*draft.steps));
    program->header.constants_offset = add_section(
        program, draft.constants, draft.header.constant_count * sizeof(*draft.constants));
    REQUIRE(ps_program_validate(&program->header, program->header.bytes) == NULL);
}
