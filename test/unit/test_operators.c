/* The calendar, and what test/fuzz has found in the operators. */
#include <stdlib.h>
#include <time.h>

#include "fixture.h"
#include "kernels/evaluate.h"

/* The first `length` bytes of a literal. The rest are its neighbours on a page. */
#define CUT(length, literal) bytes_value((const uint8_t[2 *PS_READ_SLACK]){literal}, length)

#define STATE_OF(function, ...) \
    function(&(struct operands){.program = &(struct ps_program){.utf8 = true}, __VA_ARGS__}).state

static void a_numeric_that_ends_in_its_header_is_undecided(void **state)
{
    struct value zero = CUT(2, "\x00\x80");
    struct value cuts[] = {CUT(0, "\x00\xc0"), CUT(1, "\x00\x80"), CUT(2, "\x00\x00\x00\x00")};

    (void)state;
    assert_int_equal(STATE_OF(op_cmp_numeric, .a = zero, .b = zero), PS_VALID);
    for (size_t i = 0; i < sizeof(cuts) / sizeof(*cuts); i++) {
        assert_int_equal(STATE_OF(op_decode_numeric, .a = cuts[i]), PS_UNDECIDED);
        assert_int_equal(STATE_OF(op_cmp_numeric, .a = zero, .b = cuts[i]), PS_UNDECIDED);
        assert_int_equal(STATE_OF(op_in_numeric, .a = cuts[i]), PS_UNDECIDED);

        struct json number = {bytes_of(cuts[i]), (uint32_t)cuts[i].aux, JSON_NUMBER};
        assert_int_equal(json_scalars_equal(number, number).state, PS_UNDECIDED);
    }
}

static void an_empty_element_is_no_integer(void **state)
{
    uint32_t words[PS_READ_SLACK] = {1, 0, 25, 1, 1, 4 << 2, 7};
    struct value array = bytes_value((const uint8_t *)words, 24);

    (void)state;
    assert_int_equal(STATE_OF(op_any_int, .a = int_value(7), .b = array, .imm = PS_EQ),
                     PS_UNDECIDED);
    assert_int_equal(STATE_OF(op_subscript_int, .a = array, .b = int_value(1)), PS_UNDECIDED);
}

static void a_character_does_not_continue_past_its_string(void **state)
{
    (void)state;
    assert_int_equal(STATE_OF(op_ilike, .a = CUT(2, "\xc4\xb0"), .b = CUT(1, "i")), PS_UNDECIDED);
    assert_int_equal(STATE_OF(op_ilike, .a = CUT(1, "\xc4\xb0"), .b = CUT(1, "i")), PS_VALID);
}

/* These were signed overflows. The last shows only under UBSan. */
static void wild_constants_overflow_nothing(void **state)
{
    struct ps_step steps[] = {{INT64_MIN, INT64_MIN}, {INT64_MAX, 0}};
    struct value zone = bytes_value((const uint8_t *)steps, sizeof(steps));

    (void)state;
    assert_int_equal(to_local(int_value(-MICROSECONDS_PER_DAY * 20000), zone).state, PS_UNDECIDED);
    steps[0].value = INT64_MIN + 1;
    assert_int_equal(from_local(int_value(MICROSECONDS_PER_DAY), zone).state, PS_UNDECIDED);
    assert_int_equal(STATE_OF(op_fit_int, .a = int_value(0), .imm = INT32_MIN), PS_VALID);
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
        cmocka_unit_test(a_numeric_that_ends_in_its_header_is_undecided),
        cmocka_unit_test(an_empty_element_is_no_integer),
        cmocka_unit_test(a_character_does_not_continue_past_its_string),
        cmocka_unit_test(wild_constants_overflow_nothing),
        cmocka_unit_test(every_day_has_its_date),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
