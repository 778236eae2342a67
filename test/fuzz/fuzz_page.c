/*
 * The page decoder, on any page and a well-formed program. A backend trusts the rows that come
 * back, so they must be well formed. Two copies of the page, with different neighbours, must give
 * the same rows, and the cache's form of them the same verdict.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/encode.h"
#include "engine/program.h"
#include "kernels/field.h"
#include "sample.h"
#include "target.h"

#define SEEDS 400
#define COPIES 2

/* The start of the page follows, and then its end. What lies between them is zero. */
struct preamble {
    uint16_t program;
    uint16_t start_bytes;
    uint8_t is_copied;
    uint8_t verify_checksums;
};

static struct cpu_scratch *scratch;
static struct ps_result result;

static uint32_t check_varlena(const uint8_t *at)
{
    if (*at == TOAST_POINTER_HEADER) {
        REQUIRE(at[1] == TOAST_POINTER_ON_DISK);
        return TOAST_POINTER_ON_DISK;
    }
    REQUIRE((*at & 1) || load32(at) >> 2 >= 4);
    return *at & 1 ? *at >> 1 : load32(at) >> 2;
}

/* Walks a row as a backend does, and returns its size. */
static uint32_t check_row(const struct ps_program *program, const uint8_t *row, uint32_t room)
{
    bool recheck = ((const struct ps_row_header *)row)->recheck;
    uint32_t at = PS_ROW_NULLS_OFFSET + (program->output_columns[recheck] + 7) / 8;

    for (uint32_t i = 0, column = 0; i < program->attribute_count; i++) {
        struct ps_attribute attribute = PS_ATTRIBUTES(program)[i];

        if (attribute.output < (recheck ? PS_OUTPUT_ON_RECHECK : PS_OUTPUT_ALWAYS))
            continue;
        if (!(row[PS_ROW_NULLS_OFFSET + column / 8] >> column % 8 & 1)) {
            if (attribute.length > 0 || row[at] == 0)
                at = align_up(at, attribute.align_mask);
            at += attribute.length > 0 ? (uint32_t)attribute.length : check_varlena(row + at);
        }
        REQUIRE(at <= room);
        column++;
    }
    return align_up(at, PS_ROW_ALIGN - 1);
}

static void check_rows(const struct ps_program *program, struct ps_page_result page)
{
    uint32_t at = 0;
    uint32_t last_item = 0;

    REQUIRE(page.rows <= page.tuples && (uint64_t)page.offset + page.bytes <= PS_CHUNK_BYTES);
    for (uint32_t i = 0; i < page.rows; i++) {
        const uint8_t *row = result.rows + page.offset + at;

        REQUIRE(load16(row) > last_item && load16(row) <= PAGE_MAX_ITEMS);
        last_item = load16(row);
        at += check_row(program, row, page.bytes - at);
    }
    REQUIRE(at == page.bytes);
}

/* Gives the column memory of its own, of just the size that it claims. */
static bool store(struct cached_column *column, struct encoding encoding, const uint8_t *staged)
{
    *column = encoding.column;
    column->data = encoding.bytes ? memcpy(malloc(encoding.bytes), staged, encoding.bytes) : NULL;
    return encoding.bytes > 0;
}

static void check_cached(const struct program *program, const uint8_t *pages,
                         struct ps_page_result expected)
{
    static struct decoded_piece decoded;
    static alignas(8) uint8_t staged[PS_CHUNK_BYTES];
    struct cached_piece *piece = calloc(1, CACHED_PIECE_BYTES(program->load_count));
    struct cached_column *columns = (struct cached_column *)(piece + 1);
    struct ps_block_mask mask = {{(1 << COPIES) - 1}};
    struct scan_job job = {.column_count = program->load_count};
    uint16_t verdicts[PS_CHUNK_PAGES];

    decoded.column_count = 0;
    cpu_decode_piece(scratch, program->code, pages, &mask, &decoded);

    bool fits = store(&piece->items, encode_items(&decoded, staged, sizeof(staged)), staged);
    for (uint32_t i = 0; i < program->load_count; i++) {
        decoded.column_count = 1;
        decoded.columns[0].load = program->loads[i];
        cpu_decode_piece(scratch, program->code, pages, &mask, &decoded);
        fits &= store(&columns[i],
                      encode_column(&decoded.columns[0], decoded.page_rows[PS_CHUNK_PAGES], staged,
                                    sizeof(staged)),
                      staged);
    }
    if (fits) {
        cpu_scan_piece(scratch, program->code, &job, piece, verdicts);
        REQUIRE(verdicts[0] == (expected.tuples | (expected.rows ? PS_PAGE_MATCHES : 0)));
    }
    for (uint32_t i = 0; i < program->load_count; i++)
        free((void *)columns[i].data);
    free((void *)piece->items.data);
    free(piece);
}

static void scan(const struct program *program, const uint8_t *pages, struct preamble preamble)
{
    struct scan_job job = {.page_count = COPIES, .verify_checksums = preamble.verify_checksums & 1};

    memset(job.sources, preamble.is_copied & 1 ? PS_SOURCE_COPIED : PS_SOURCE_FILE, COPIES);
    cpu_scan_pages(scratch, program->code, &job, pages, 0, COPIES, &result);

    struct ps_page_result first = result.pages[0];
    struct ps_page_result second = result.pages[1];

    check_rows(program->code, first);
    check_rows(program->code, second);
    /* The second has another block number to checksum, and less room for its rows. */
    if (second.status != PS_PAGE_DONE || job.verify_checksums)
        return;
    REQUIRE(first.status == PS_PAGE_DONE && first.bytes == second.bytes &&
            memcmp(result.rows + first.offset, result.rows + second.offset, first.bytes) == 0);
    check_cached(program, pages, first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static union sample_program sample;
    struct input input = {data, size};
    struct preamble preamble = {};
    uint8_t copies[COPIES][PS_PAGE_BYTES] = {{0}};
    const char *problem;

    input_take(&input, &preamble, sizeof(preamble));
    input_take(&input, copies[0], min32(preamble.start_bytes, PS_PAGE_BYTES));

    uint32_t end_bytes = min32((uint32_t)input.size, PS_PAGE_BYTES);
    input_take(&input, copies[0] + PS_PAGE_BYTES - end_bytes, end_bytes);
    memcpy(copies[1], copies[0], PS_PAGE_BYTES);
    sample_seed(preamble.program);
    sample_program(&sample, PS_SINK_NONE, 0);

    struct program *program = program_copy(&sample, sample.header.bytes, &problem);
    uint8_t *pages = copy_with_slack(copies, sizeof(copies), 0xff);

    scan(program, pages, preamble);
    free(pages);
    program_release(program);
    return 0;
}

static void add_seed(uint16_t number, uint32_t rows, uint32_t columns)
{
    alignas(8) uint8_t page[PS_PAGE_BYTES];
    const struct page_header *header = page_header(page);
    struct {
        struct preamble preamble;
        uint8_t bytes[PS_PAGE_BYTES];
    } seed = {.preamble = {.program = number}};

    sample_seed(number);
    sample_page(page, rows, columns);
    seed.preamble.start_bytes = header->lower;
    memcpy(seed.bytes, page, header->lower);
    memcpy(seed.bytes + header->lower, page + header->upper, PS_PAGE_BYTES - header->upper);
    target_add_seed(&seed, sizeof(seed.preamble) + header->lower + PS_PAGE_BYTES - header->upper);
}

void target_start(void)
{
    scratch = calloc(1, cpu_scratch_bytes);
    for (uint16_t number = 0; number < SEEDS; number++)
        if (number % 40 == 0)
            add_seed(number, PAGE_MAX_ITEMS, number / 40);
        else
            add_seed(number, 1 + number % 3, TYPE_COUNT);
}
