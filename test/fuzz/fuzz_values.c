/*
 * The operators and the decoders behind them, on any arguments and flags that the validator lets
 * through. A result must be fit for the next operator, and owe nothing to the bytes after a value.
 */
#include <stdlib.h>
#include <string.h>

#include "kernels/op_float.h"
#include "kernels/op_key.h"
#include "kernels/op_logic.h"
#include "kernels/op_text.h"
#include "kernels/op_time.h"
#include "sample.h"
#include "target.h"

#define SEEDS_PER_OPERATOR 40
#define MAX_VALUE_BYTES 2048

/* The bytes of the arguments that have any follow, each `aux` long. */
struct call {
    uint8_t opcode;
    uint8_t utf8;
    uint8_t states[PS_MAX_ARGS];
    int32_t imm;
    uint32_t count;
    int32_t aux[PS_MAX_ARGS];
    int64_t bits[PS_MAX_ARGS];
};

static const struct {
    struct value (*function)(const struct operands *in);
    bool strict;
} operators[PS_OPCODE_COUNT] = {
#define OPERATOR(name, function, result, a, b, c, strict) [PS_OP_##name] = {function, strict},
    PS_OPERATORS(OPERATOR)};

static uint8_t class_of(uint8_t declared)
{
    return declared == PS_SAME ? PS_DECIMAL : declared;
}

static bool by_address(uint8_t value_class)
{
    return value_class == PS_BYTES || value_class == PS_NUMERIC;
}

static struct value take_argument(const struct call *call, int number, struct input *input,
                                  uint8_t filler)
{
    uint8_t value_class = class_of(ps_signatures[call->opcode].args[number]);
    uint8_t state = operators[call->opcode].strict ? PS_VALID : call->states[number] & 3;
    uint32_t aux = (uint32_t)call->aux[number];
    uint8_t bytes[MAX_VALUE_BYTES];

    if (value_class == PS_NONE)
        return int_value(0);
    if (!by_address(value_class))
        return make_value(call->bits[number],
                          (int32_t)(value_class == PS_DECIMAL ? aux % (PS_MAX_SCALE + 1) : aux),
                          state);
    if (state)
        return make_value(0, 0, state);

    size_t length = input_take(input, bytes, aux % MAX_VALUE_BYTES);
    return bytes_value(copy_with_slack(bytes, length, filler), (uint32_t)length);
}

static bool lies_within(struct value part, struct value whole)
{
    return part.aux >= 0 && part.bits >= whole.bits &&
           part.bits + part.aux <= whole.bits + whole.aux;
}

/* Returns the result, with an address as an offset into the first argument. */
static struct value run(const struct call *call, struct input input, uint8_t filler)
{
    const struct ps_signature *signature = &ps_signatures[call->opcode];
    struct ps_program program = {.utf8 = call->utf8};
    struct value args[PS_MAX_ARGS];

    for (int i = 0; i < PS_MAX_ARGS; i++)
        args[i] = take_argument(call, i, &input, filler);

    struct operands in = {args[0], args[1], args[2], call->imm, call->count, &program};
    struct value result = operators[call->opcode].function(&in);

    REQUIRE(result.state <= (PS_NULL | PS_UNDECIDED));
    if (result.state) {
        result = make_value(0, 0, result.state);
    } else if (class_of(signature->result) == PS_DECIMAL) {
        REQUIRE(result.aux >= 0 && result.aux <= PS_MAX_SCALE);
    } else if (by_address(signature->result) &&
               !lies_within(result, bytes_value(json_words[0], sizeof(json_words)))) {
        REQUIRE(lies_within(result, in.a));
        result.bits -= in.a.bits;
    }
    for (int i = 0; i < PS_MAX_ARGS; i++)
        if (by_address(signature->args[i]))
            free((void *)bytes_of(args[i]));
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct call call = {};

    input_take(&input, &call, sizeof(call));
    /* A set is among a program's constants, so the other targets have those operators. */
    if (call.opcode >= PS_OPCODE_COUNT || !operators[call.opcode].function ||
        sample_takes_set(call.opcode))
        return 0;

    struct value one = run(&call, input, 0);
    struct value other = run(&call, input, (uint8_t)~call.states[0]);

    REQUIRE(one.state == other.state && one.bits == other.bits && one.aux == other.aux);
    return 0;
}

static void add_seed(uint8_t opcode)
{
    enum sample_type types[PS_MAX_ARGS];
    struct ps_instruction step = sample_operator(opcode, types);
    struct {
        struct call call;
        uint8_t bytes[PS_MAX_ARGS * SAMPLE_BYTES];
    } seed = {.call = {opcode, sample_below(2), .imm = step.imm, .count = step.count}};
    unsigned same_values = sample_below(3) == 0 ? 1 + sample_below(1000) : 0;
    size_t length = 0;

    for (int i = 0; i < PS_MAX_ARGS; i++) {
        struct sample bytes;

        if (same_values)
            sample_seed(same_values * opcode);

        struct ps_constant constant =
            sample_constant(class_of(ps_signatures[opcode].args[i]), types[i], &bytes);
        seed.call.bits[i] = constant.bits;
        seed.call.aux[i] = constant.aux;
        memcpy(seed.bytes + length, bytes.bytes, bytes.length);
        length += bytes.length;
    }
    if (types[0] == TYPE_JSONB && sample_below(4))
        seed.call.bits[1] = PS_JSON_WHOLE;
    target_add_seed(&seed, sizeof(seed.call) + length);
}

void target_start(void)
{
    for (unsigned opcode = PS_OP_SINK + 1; opcode < PS_OPCODE_COUNT; opcode++)
        for (unsigned i = 0; i < SEEDS_PER_OPERATOR; i++) {
            sample_seed(opcode * SEEDS_PER_OPERATOR + i);
            add_seed((uint8_t)opcode);
        }
}
