/* Every operator, on values that no server would write. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "fixture.h"
#include "kernels/evaluate.h"

#define ROUNDS 30000
#define MAX_WORDS 24

/* Returns the end of memory that has nothing readable after its slack. */
static uint8_t *guarded_end(void)
{
    size_t half = 1 << 20;
    uint8_t *memory = mmap(NULL, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_int_equal(mprotect(memory, half, PROT_READ | PROT_WRITE), 0);
    return memory + half - PS_READ_SLACK;
}

/* Mostly small numbers under jsonb's flags, which get past the first checks of every format. */
static uint32_t plausible_word(void)
{
    uint32_t flags = random() % 2 ? (uint32_t)(random() % 16) << 28 : 0;

    return random() % 16 == 0 ? (uint32_t)mrand48() : flags | random() % (random() % 2 ? 3 : 40);
}

static struct value draw(int value_class, uint8_t *end)
{
    static const int64_t edges[] = {-1, 0, 1, 2, 3, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};

    if (value_class == PS_BYTES || value_class == PS_NUMERIC) {
        uint32_t words[MAX_WORDS];
        uint32_t length = (uint32_t)(random() % sizeof(words));

        for (int i = 0; i < MAX_WORDS; i++)
            words[i] = plausible_word();
        return bytes_value(memcpy(end - length, words, length), length);
    }
    return make_value(edges[random() % (sizeof(edges) / sizeof(*edges))],
                      (int32_t)(random() % (PS_MAX_SCALE + 1)), PS_VALID);
}

static bool lies_within(struct value part, const uint8_t *bytes, size_t length)
{
    return part.aux >= 0 && bytes_of(part) >= bytes && bytes_of(part) + part.aux <= bytes + length;
}

static struct value apply(int opcode, const struct operands *in)
{
    switch (opcode) {
#define APPLY(name, function, ...) \
    case PS_OP_##name:             \
        return function(in);
        PS_OPERATORS(APPLY)
    default:
        return undecided();
    }
}

static void try_operator(int opcode)
{
    static uint8_t *ends[PS_MAX_ARGS];
    const struct ps_signature *signature = &ps_signatures[opcode];
    struct ps_program program = {0};

    for (int i = 0; i < PS_MAX_ARGS; i++)
        ends[i] = ends[i] ? ends[i] : guarded_end();
    for (int round = 0; round < ROUNDS; round++) {
        struct operands in = {.a = draw(signature->args[0], ends[0]),
                              .b = draw(signature->args[1], ends[1]),
                              .c = draw(signature->args[2], ends[2]),
                              .imm = (int32_t)(random() % 256),
                              .count = random() % 2 ? 0 : plausible_word(),
                              .program = &program};

        program.utf8 = round % 2;

        struct value result = apply(opcode, &in);
        if (result.state == PS_VALID && signature->result == PS_BYTES)
            assert_true(lies_within(result, bytes_of(in.a), (size_t)in.a.aux) ||
                        lies_within(result, json_words[0], sizeof(json_words)));
        if (result.state == PS_VALID && signature->result == PS_DECIMAL)
            assert_in_range(result.aux, 0, PS_MAX_SCALE);
    }
}

/* Set operators index constants, which the validator checks. */
static void operators_stay_within_their_arguments(void **state)
{
    (void)state;
    for (int opcode = 0; opcode < PS_OPCODE_COUNT; opcode++)
        if (opcode != PS_OP_IN_INT && opcode != PS_OP_IN_FLOAT && opcode != PS_OP_IN_NUMERIC &&
            opcode != PS_OP_IN_BYTES)
            try_operator(opcode);
}

/* Against the C library's calendar, for 4,000 years. */
static void every_day_has_its_date(void **state)
{
    (void)state;
    for (int32_t day = FIRST_DAY_AD; day < -FIRST_DAY_AD; day++) {
        time_t seconds = (day * MICROSECONDS_PER_DAY - UNIX_EPOCH) / 1000000;
        struct tm date;
        char week[4];

        gmtime_r(&seconds, &date);
        strftime(week, sizeof(week), "%V", &date);
        assert_int_equal(date_field(day, PS_YEAR), date.tm_year + 1900);
        assert_int_equal(date_field(day, PS_MONTH), date.tm_mon + 1);
        assert_int_equal(date_field(day, PS_DAY), date.tm_mday);
        assert_int_equal(date_field(day, PS_DAY_OF_WEEK), date.tm_wday);
        assert_int_equal(date_field(day, PS_DAY_OF_YEAR), date.tm_yday + 1);
        assert_int_equal(date_field(day, PS_WEEK), strtol(week, NULL, 10));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_stay_within_their_arguments),
        cmocka_unit_test(every_day_has_its_date),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
