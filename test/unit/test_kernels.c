/* The CPU kernel on pages that no server would write, and LIKE against a plain recursion. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fixture.h"
#include "kernels/batch.h"
#include "kernels/op_text.h"
#include "kernels/verify.h"

#define TUPLES 100
#define TUPLE_BYTES 32

static struct ps_result result;

/* Rows (n, 'nnn'). */
static void build_page(uint8_t *page)
{
    struct page_header *header = (struct page_header *)page;

    memset(page, 0, PS_PAGE_BYTES);
    *header = (struct page_header){.flags = PAGE_ALL_VISIBLE,
                                   .lower = sizeof(*header) + 4 * TUPLES,
                                   .upper = PS_PAGE_BYTES - TUPLES * TUPLE_BYTES,
                                   .special = PS_PAGE_BYTES,
                                   .size_and_version = PS_PAGE_BYTES | PAGE_LAYOUT_VERSION};
    for (uint32_t n = 0; n < TUPLES; n++) {
        uint32_t offset = PS_PAGE_BYTES - (n + 1) * TUPLE_BYTES;
        uint8_t *tuple = page + offset;
        char name[8];

        ((uint32_t *)(header + 1))[n] = offset | ITEM_NORMAL << 15 | TUPLE_BYTES << 17;
        *(struct tuple_header *)tuple = (struct tuple_header){.infomask2 = 2, .data_offset = 24};
        memcpy(tuple + 24, &n, sizeof(n));
        snprintf(name, sizeof(name), "%c%03u", 4 << 1 | 1, n);
        memcpy(tuple + 28, name, 4);
    }
}

/* A page with nothing readable before it, nor after its slack. */
static uint8_t *guarded_page(void)
{
    size_t guard = 1 << 20;
    uint8_t *memory = mmap(NULL, 3 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_int_equal(mprotect(memory + guard, guard, PROT_READ | PROT_WRITE), 0);
    return memory + 2 * guard - PS_READ_SLACK - PS_PAGE_BYTES;
}

static struct ps_page_result scan(const uint8_t *page, uint8_t source, bool verify_checksums)
{
    static struct cpu_scratch *scratch;
    struct {
        struct sample_program program;
        uint8_t slack[PS_READ_SLACK];
    } padded = {.program = sample_program()};
    struct scan_job job = {
        .page_count = 1, .verify_checksums = verify_checksums, .sources = {source}};

    if (!scratch)
        scratch = calloc(1, cpu_scratch_bytes);
    cpu_scan_pages(scratch, &padded.program.header, &job, page, 0, 1, &result);
    return result.pages[0];
}

static void rows_come_back_in_order(void **state)
{
    uint8_t *page = guarded_page();

    (void)state;
    build_page(page);

    struct ps_page_result found = scan(page, PS_SOURCE_FILE, false);
    assert_int_equal(found.tuples, TUPLES);
    assert_int_equal(found.rows, 10);
    for (size_t i = 0; i < found.rows; i++) {
        assert_int_equal(load16(result.rows + 8 * i), 10 * i + 8);
        assert_int_equal(load32(result.rows + 8 * i + 4), 10 * i + 7);
    }
}

static void only_copies_are_taken_on_trust(void **state)
{
    uint8_t *page = guarded_page();

    (void)state;
    build_page(page);
    assert_int_equal(scan(page, PS_SOURCE_UNREAD, false).status, PS_PAGE_REJECTED);
    assert_int_equal(scan(page, PS_SOURCE_FILE, true).status, PS_PAGE_REJECTED);
    ((struct page_header *)page)->flags = 0;
    assert_int_equal(scan(page, PS_SOURCE_FILE, false).status, PS_PAGE_REJECTED);
    assert_int_equal(scan(page, PS_SOURCE_COPIED, true).status, PS_PAGE_DONE);
}

static void a_page_of_zeros_is_rejected(void **state)
{
    (void)state;
    assert_int_equal(scan(guarded_page(), PS_SOURCE_COPIED, false).status, PS_PAGE_REJECTED);
}

static void damage_stays_within_the_page(void **state)
{
    uint8_t *page = guarded_page();
    int rejected = 0;
    int rounds = 200000;

    (void)state;
    srandom(1);
    for (int round = 0; round < rounds; round++) {
        build_page(page);
        for (int hits = 0; hits < 3; hits++)
            page[round % 2 ? random() % 200 : PS_PAGE_BYTES - 1 - random() % 200] =
                (uint8_t)random();

        struct ps_page_result found = scan(page, PS_SOURCE_FILE, false);
        assert_in_range(found.rows, 0, found.tuples);
        assert_in_range(found.bytes, 0, PS_CHUNK_BYTES);
        rejected += found.status == PS_PAGE_REJECTED;
    }
    assert_in_range(rejected, rounds / 10, rounds - rounds / 10);
}

static bool like_by_recursion(const char *text, const char *pattern)
{
    if (*pattern == '%')
        return like_by_recursion(text, pattern + 1) ||
               (*text && like_by_recursion(text + 1, pattern));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '_' || *pattern == *text) && like_by_recursion(text + 1, pattern + 1);
}

/* Junk follows the end, as on a page. */
static struct value random_string(char *to, const char *alphabet, int longest)
{
    uint32_t length = (uint32_t)(random() % (longest + 1));

    for (int i = 0; i < PS_READ_SLACK; i++)
        to[i] = alphabet[random() % (long)strlen(alphabet)];
    return bytes_value((uint8_t *)to, length);
}

static void like_agrees_with_recursion(void **state)
{
    char text[2 * PS_READ_SLACK] = "";
    char pattern[2 * PS_READ_SLACK] = "";

    (void)state;
    srandom(2);
    for (int round = 0; round < 300000; round++) {
        struct value subject = random_string(text, "aab", 20);
        struct value wanted = random_string(pattern, "aab%%_", 7);
        bool matches = like_matches(subject, wanted, false);

        text[subject.aux] = pattern[wanted.aux] = '\0';
        if (matches != like_by_recursion(text, pattern))
            fail_msg("'%s' LIKE '%s'", text, pattern);
    }
}

/* The validator leaves an operator's flags alone, so a result's width may be any number. */
static void a_product_is_unchecked_only_if_it_fits(void **state)
{
    static struct batch batch = {.count = 1};
    struct ps_instruction step = {.opcode = PS_OP_MUL_INT, .dst = 1, .imm = 32};

    (void)state;
    batch.registers->bits[0][0] = 1000;
    assert_true(cpu_calculate(&batch, step));
    assert_int_equal(batch.registers->bits[1][0], 1000000);
    step.imm = 16;
    assert_false(cpu_calculate(&batch, step));
    step.imm = INT32_MIN;
    assert_false(cpu_calculate(&batch, step));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_in_order),
        cmocka_unit_test(only_copies_are_taken_on_trust),
        cmocka_unit_test(a_page_of_zeros_is_rejected),
        cmocka_unit_test(damage_stays_within_the_page),
        cmocka_unit_test(like_agrees_with_recursion),
        cmocka_unit_test(a_product_is_unchecked_only_if_it_fits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
