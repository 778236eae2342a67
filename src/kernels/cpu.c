/* The CPU kernels: they fill a batch from several pages or a cached piece, and evaluate it. */
#include "kernels/emit.h"
#include "kernels/evaluate.h"
#include "kernels/verify.h"

#define PAGE_UNUSABLE UINT32_MAX
#define CACHE_LINE_BYTES 64

/* Merging this many words takes little time beside a chunk's scan. */
#define CHEAP_SUBTOTALS 256

struct cpu_scratch {
    struct batch batch;
    uint64_t subtotals[SUBTOTAL_WORDS];
    uint16_t items[PS_LANES];             /* each row's line pointer */
    uint32_t page_tuples[PS_CHUNK_PAGES]; /* each page's number of rows, or PAGE_UNUSABLE */
    uint32_t checksums[PS_CHUNK_PAGES];
    struct survivors sieve;
};

const size_t cpu_scratch_bytes = sizeof(struct cpu_scratch);

FOR_EACH_CPU_LEVEL
static void evaluate_batch(struct batch *restrict batch)
{
    if (batch->count > 0)
        evaluate(batch);
}

FOR_EACH_CPU_LEVEL
static void sum_pages(const struct scan_job *job, const uint8_t *pages, uint32_t first,
                      uint32_t count, uint32_t *checksums)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *page = pages + (size_t)i * PS_PAGE_BYTES;
        uint32_t run = 0;

        while (run < CHECKSUM_PAGES && i + run < count && page_needs_checksum(job, first + i + run))
            run++;
        if (run == CHECKSUM_PAGES) {
            checksum_parts(page, CHECKSUM_PAGES, 0, checksums + i);
            i += CHECKSUM_PAGES - 1;
        } else {
            checksums[i] = run > 0 ? checksum_part(page, 0) : 0;
        }
    }
}

/* Adds a page's tuples to the batch and returns their number, or adds none of a damaged page. */
FOR_EACH_CPU_LEVEL
static uint32_t gather_page(struct cpu_scratch *restrict scratch, uint32_t page)
{
    struct batch *batch = &scratch->batch;
    const uint8_t *pages = batch->pages;
    uint32_t item_count = page_item_count(pages + page);
    uint32_t first = batch->count;
    uint32_t lane = first;
    uint32_t fewest_attributes = TUPLE_ATTRIBUTE_COUNT;
    uint32_t flags = 0;

    for (uint32_t item = 0; item < item_count; item++) {
        struct tuple tuple;
        enum item_kind kind = page_item(pages, page, item, &tuple);

        if (kind == ITEM_DAMAGED)
            return PAGE_UNUSABLE;
        if (kind == ITEM_TUPLE) {
            const struct tuple_header *header = tuple_header(pages, tuple.header);

            flags |= header->infomask;
            fewest_attributes = min32(fewest_attributes, tuple_attribute_count(header));
            batch_set_lane(batch, lane, &tuple);
            scratch->items[lane++] = (uint16_t)item;
        }
    }
    for (uint32_t i = first; (flags & TUPLE_HAS_NULLS) && i < lane; i++)
        batch->stored &= stored_attributes(tuple_header(pages, batch->position[i]), 0);
    if (fewest_attributes < 64)
        batch->stored &= (1ull << fewest_attributes) - 1;
    batch->dense &=
        !(flags & TUPLE_HAS_NULLS) && fewest_attributes >= batch->program->attribute_count;
    batch->count = lane;
    return lane - first;
}

static bool batch_has_room(const struct batch *batch, const uint8_t *page)
{
    return !page_header_is_sane(page) || batch->count + page_item_count(page) <= PS_LANES;
}

/* Fills the batch from page `from` on, and returns the first page that it left out. */
static uint32_t gather_pages(struct cpu_scratch *scratch, const struct scan_job *job,
                             uint32_t first, uint32_t from, uint32_t count)
{
    uint32_t i = from;

    for (; i < count; i++) {
        const uint8_t *page = scratch->batch.pages + (size_t)i * PS_PAGE_BYTES;

        if (job->sources[first + i] <= PS_SOURCE_COPIED && !batch_has_room(&scratch->batch, page))
            break;
        scratch->page_tuples[i] = page_is_usable(job, first + i, page, scratch->checksums[i])
                                      ? gather_page(scratch, i * PS_PAGE_BYTES)
                                      : PAGE_UNUSABLE;
    }
    return i;
}

FOR_EACH_CPU_LEVEL
static bool any_verdict(const struct batch *batch, uint32_t rows, uint8_t interesting)
{
    uint8_t any = 0;

    for (uint32_t row = 0; row < rows; row++)
        any |= batch->verdict[row];
    return any & interesting;
}

/* With a sink only undecided rows are of further interest; without one, all that are left. */
static uint8_t interesting_verdicts(const struct ps_program *program)
{
    return program->sink.kind ? ROW_UNDECIDED : ROW_UNDECIDED | ROW_PASSED;
}

static struct ps_page_result emit_page(const struct cpu_scratch *scratch, uint32_t page,
                                       uint32_t first_row, uint32_t tuples, struct scan_job *job,
                                       uint8_t *rows)
{
    const struct batch *batch = &scratch->batch;
    struct ps_page_result result = {job->row_bytes, 0, (uint16_t)tuples, 0, PS_PAGE_DONE};

    for (uint32_t row = first_row; row < first_row + tuples; row++) {
        struct tuple tuple = {0, 0, 0};

        if (PS_LIKELY(batch->verdict[row] == ROW_REMOVED))
            continue;
        page_item(batch->pages, page, scratch->items[row], &tuple);

        uint32_t at = result.offset + result.bytes;
        uint32_t bytes =
            emit_row(batch->program, batch->pages, &tuple, scratch->items[row],
                     batch->verdict[row] == ROW_UNDECIDED, rows + at, PS_CHUNK_BYTES - at);
        if (bytes > PS_CHUNK_BYTES - at)
            return page_rejected();
        result.bytes += bytes;
        result.rows++;
    }
    job->row_bytes += result.bytes;
    return result;
}

static void report_leftovers(const struct cpu_scratch *scratch, uint32_t block, uint32_t first_row,
                             uint32_t tuples)
{
    for (uint32_t row = first_row; row < first_row + tuples; row++)
        if (scratch->batch.verdict[row] & ROW_UNDECIDED)
            table_add_leftover(&scratch->batch.job->sink,
                               (uint64_t)block << 16 | (scratch->items[row] + 1u));
}

void cpu_scan_pages(struct cpu_scratch *scratch, const struct ps_program *program,
                    struct scan_job *job, const uint8_t *pages, uint32_t first, uint32_t count,
                    struct ps_result *result)
{
    batch_init(&scratch->batch, scratch->subtotals, program, job);
    sum_pages(job, pages, first, count, scratch->checksums);
    for (uint32_t i = 0; i < count;) {
        batch_reset(&scratch->batch, pages, NULL);

        uint32_t end = gather_pages(scratch, job, first, i, count);
        uint32_t rows = scratch->batch.count;

        evaluate_batch(&scratch->batch);

        bool any = any_verdict(&scratch->batch, rows, interesting_verdicts(program));
        for (uint32_t row = 0; i < end; i++) {
            uint32_t tuples = scratch->page_tuples[i];
            struct ps_page_result *page = &result->pages[first + i];

            *page = tuples == PAGE_UNUSABLE
                        ? page_rejected()
                        : (struct ps_page_result){0, 0, (uint16_t)tuples, 0, PS_PAGE_DONE};
            if (tuples == PAGE_UNUSABLE)
                continue;
            if (any && program->sink.kind)
                report_leftovers(scratch, job->first_block + first + i, row, tuples);
            else if (any)
                *page = emit_page(scratch, i * PS_PAGE_BYTES, row, tuples, job, result->rows);
            row += tuples;
        }
    }
}

static void report_cached_rows(const struct batch *batch, const struct cached_piece *piece,
                               const uint32_t *rows, uint32_t count, uint16_t *pages)
{
    uint8_t interesting = interesting_verdicts(batch->program);
    uint32_t page_end = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (!(batch->verdict[i] & interesting) || rows[i] < page_end)
            continue;
        if (batch->program->sink.kind) {
            table_add_leftover(&batch->job->sink, place_of_row(piece, rows[i]));
        } else {
            uint32_t page = page_of_row(piece, rows[i]);

            pages[page] |= PS_PAGE_MATCHES;
            page_end = cached_offsets(&piece->items)[page + 1];
        }
    }
}

void cpu_scan_piece(struct cpu_scratch *scratch, const struct ps_program *program,
                    const struct scan_job *job, const struct cached_piece *piece, uint16_t *pages)
{
    const uint32_t *page_rows = cached_offsets(&piece->items);
    struct survivors *sieve = &scratch->sieve;
    struct batch *batch = &scratch->batch;

    for (uint32_t page = 0; !program->sink.kind && page < PS_CHUNK_PAGES; page++)
        pages[page] = (uint16_t)(page_rows[page + 1] - page_rows[page]);
    batch_init(batch, scratch->subtotals, program, job);
    cpu_sieve(sieve, batch, piece);
    for (uint32_t first = 0; first < sieve->count; first += PS_LANES) {
        const uint32_t *rows = sieve->rows + first;
        uint32_t count = min32(sieve->count - first, PS_LANES);

        batch_reset(batch, NULL, piece_columns(piece));
        batch->count = count;
        batch->first_step = sieve->first_step;
        batch->dense = rows[count - 1] - rows[0] == count - 1;
        PS_COPY(batch->position, rows, count * sizeof(*rows));
        evaluate_batch(batch);
        if (any_verdict(batch, count, interesting_verdicts(program)))
            report_cached_rows(batch, piece, rows, count, pages);
    }
}

static uint32_t subtotalled_groups(const struct ps_program *program, const struct table *sink)
{
    return min32(min32(load_acquire32(&sink->counters->records), sink->shape.record_capacity),
                 subtotal_groups(&program->sink));
}

bool cpu_finish_is_costly(const struct ps_program *program, const struct scan_job *job)
{
    return program->sink.kind &&
           subtotalled_groups(program, &job->sink) * program->sink.word_count > CHEAP_SUBTOTALS;
}

bool cpu_sink_has_failed(const struct ps_program *program, const struct scan_job *job)
{
    return program->sink.kind && load_acquire32(&job->sink.counters->failures);
}

void cpu_finish(struct cpu_scratch *scratch, const struct ps_program *program,
                const struct scan_job *job)
{
    struct ps_table_counters *counters = job->sink.counters;
    uint32_t words = program->sink.word_count;

    if (!program->sink.kind)
        return;
    batch_init(&scratch->batch, scratch->subtotals, program, job);

    uint32_t groups = subtotalled_groups(program, &job->sink);
    for (uint32_t group = 1; group <= groups; group++) {
        uint64_t any = 0;

        for (uint32_t word = 0; word < words; word++)
            any |= scratch->subtotals[(group - 1) * words + word];
        for (uint32_t i = 0; any && i < program->sink.accumulator_count; i++)
            flush_subtotals(&scratch->batch, i, group);
    }
    for (uint32_t i = 0; i <= program->join_count; i++) {
        merge_shared(MERGE_ADD, &counters->rows[i], scratch->batch.registers->tallies[i]);
        scratch->batch.registers->tallies[i] = 0;
    }
}

void cpu_merge(struct cpu_scratch *scratch, const struct ps_program *program,
               const struct scan_job *job, const struct table *from)
{
    batch_init(&scratch->batch, NULL, program, job);
    cpu_merge_table(&scratch->batch, from);
}

FOR_EACH_CPU_LEVEL
static void decode_batch(struct batch *restrict batch, struct decoded_piece *piece, uint32_t first)
{
    for (uint32_t i = 0; i < piece->column_count; i++) {
        struct decoded_column *column = &piece->columns[i];
        const struct registers *registers = batch->registers;

        load_from_tuples(batch, (uint32_t)column->load.imm, 0, (int)column->load.count);
        PS_COPY(column->bits + first, registers->bits[0], batch->count * sizeof(*column->bits));
        PS_COPY(column->aux + first, registers->aux[0], batch->count * sizeof(*column->aux));
        PS_COPY(column->states + first, registers->state[0], batch->count);
    }
}

/* A chunk is larger than a core's cache, and a page's tuples are not read in order. */
PS_FN void prefetch_page(const uint8_t *page)
{
    for (uint32_t line = 0; line < PS_PAGE_BYTES; line += CACHE_LINE_BYTES)
        PREFETCH(page + line);
}

void cpu_decode_piece(struct cpu_scratch *scratch, const struct ps_program *program,
                      const uint8_t *pages, const struct ps_block_mask *mask,
                      struct decoded_piece *piece)
{
    struct batch *batch = &scratch->batch;
    uint32_t rows = 0;

    batch_init(batch, NULL, program, NULL);
    for (uint32_t page = 0; page < PS_CHUNK_PAGES; rows += batch->count) {
        batch_reset(batch, pages, NULL);
        for (; page < PS_CHUNK_PAGES; page++) {
            piece->page_rows[page] = rows + batch->count;
            if (!ps_mask_has(mask, page))
                continue;
            if (!batch_has_room(batch, pages + (size_t)page * PS_PAGE_BYTES))
                break;
            if (page + 1 < PS_CHUNK_PAGES)
                prefetch_page(pages + (size_t)(page + 1) * PS_PAGE_BYTES);
            gather_page(scratch, page * PS_PAGE_BYTES);
        }
        for (uint32_t lane = 0; lane < batch->count; lane++)
            piece->items[rows + lane] = scratch->items[lane] + 1;
        decode_batch(batch, piece, rows);
    }
    piece->page_rows[PS_CHUNK_PAGES] = rows;
}
