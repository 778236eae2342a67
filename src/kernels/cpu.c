/* The CPU kernels: they fill a batch from several pages or a cached piece, and evaluate it. */
#include "kernels/emit.h"
#include "kernels/evaluate.h"
#include "kernels/verify.h"

#if defined(__x86_64__) && !defined(__clang__)
#define FOR_EACH_CPU_LEVEL \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FOR_EACH_CPU_LEVEL __attribute__((noinline))
#endif

#define PAGE_UNUSABLE UINT32_MAX

struct cpu_scratch {
    struct batch batch;
    struct registers registers;
    uint64_t subtotals[SUBTOTAL_WORDS];
    uint16_t items[PS_LANES];             /* each row's line pointer */
    uint32_t page_tuples[PS_CHUNK_PAGES]; /* each page's number of rows, or PAGE_UNUSABLE */
};

const size_t cpu_scratch_bytes = sizeof(struct cpu_scratch);

/* `restrict` lets the compiler keep the batch's fields in registers across stores to its lanes. */
FOR_EACH_CPU_LEVEL
static void evaluate_batch(struct batch *restrict batch)
{
    if (batch->count > 0)
        evaluate(batch);
}

FOR_EACH_CPU_LEVEL
static uint32_t page_checksum(const uint8_t *page)
{
    return checksum_part(page, 0);
}

/* Adds a page's tuples to the batch and returns their number, or adds none of a damaged page. */
static uint32_t gather_page(struct cpu_scratch *scratch, uint32_t page)
{
    struct batch *batch = &scratch->batch;
    const uint8_t *pages = batch->pages;
    uint32_t attribute_count = batch->program->attribute_count;
    uint32_t item_count = page_item_count(pages + page);
    uint32_t first = batch->count;
    uint32_t lane = first;
    bool dense = batch->dense;

    for (uint32_t item = 0; item < item_count; item++) {
        struct tuple tuple;
        enum item_kind kind = page_item(pages, page, item, &tuple);

        if (kind == ITEM_DAMAGED)
            return PAGE_UNUSABLE;
        if (kind == ITEM_TUPLE) {
            dense &= tuple_is_dense(tuple_header(pages, tuple.header), attribute_count);
            batch_set_lane(batch, lane, &tuple);
            scratch->items[lane++] = (uint16_t)item;
        }
    }
    batch->count = lane;
    batch->dense = dense;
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

        uint32_t parts = page_needs_checksum(job, first + i) ? page_checksum(page) : 0;
        scratch->page_tuples[i] = page_is_usable(job, first + i, page, parts)
                                      ? gather_page(scratch, i * PS_PAGE_BYTES)
                                      : PAGE_UNUSABLE;
    }
    return i;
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

static struct ps_page_result report_leftovers(const struct cpu_scratch *scratch, uint32_t block,
                                              uint32_t first_row, uint32_t tuples)
{
    struct ps_page_result result = {0, 0, (uint16_t)tuples, 0, PS_PAGE_DONE};

    for (uint32_t row = first_row; row < first_row + tuples; row++)
        if (scratch->batch.verdict[row] & ROW_UNDECIDED)
            table_add_leftover(&scratch->batch.job->sink,
                               (uint64_t)block << 16 | (scratch->items[row] + 1u));
    return result;
}

void cpu_scan_pages(struct cpu_scratch *scratch, const struct ps_program *program,
                    struct scan_job *job, const uint8_t *pages, uint32_t first, uint32_t count,
                    struct ps_result *result)
{
    batch_init(&scratch->batch, &scratch->registers, scratch->subtotals, program, job);
    for (uint32_t i = 0; i < count;) {
        batch_reset(&scratch->batch, pages, NULL);

        uint32_t end = gather_pages(scratch, job, first, i, count);

        evaluate_batch(&scratch->batch);
        for (uint32_t row = 0; i < end; i++) {
            uint32_t tuples = scratch->page_tuples[i];

            if (tuples == PAGE_UNUSABLE) {
                result->pages[first + i] = page_rejected();
                continue;
            }
            result->pages[first + i] =
                program->sink.kind
                    ? report_leftovers(scratch, job->first_block + first + i, row, tuples)
                    : emit_page(scratch, i * PS_PAGE_BYTES, row, tuples, job, result->rows);
            row += tuples;
        }
    }
}

/* With a sink only undecided rows are of further interest; without one, all that are left. */
static void report_cached_rows(const struct batch *batch, const struct cached_piece *piece,
                               uint32_t first, uint32_t count, uint16_t *pages)
{
    uint8_t interesting = batch->program->sink.kind ? ROW_UNDECIDED : ROW_UNDECIDED | ROW_PASSED;
    uint8_t any = 0;

    for (uint32_t row = 0; row < count; row++)
        any |= batch->verdict[row];
    for (uint32_t row = 0; (any & interesting) && row < count; row++) {
        if (!(batch->verdict[row] & interesting))
            continue;
        if (batch->program->sink.kind) {
            table_add_leftover(&batch->job->sink, place_of_row(piece, first + row));
        } else {
            uint32_t page = page_of_row(piece, first + row);

            pages[page] |= PS_PAGE_MATCHES;
            row = cached_offsets(&piece->items)[page + 1] - first - 1;
        }
    }
}

void cpu_scan_piece(struct cpu_scratch *scratch, const struct ps_program *program,
                    const struct scan_job *job, const struct cached_piece *piece, uint16_t *pages)
{
    const uint32_t *page_rows = cached_offsets(&piece->items);
    uint32_t rows = page_rows[PS_CHUNK_PAGES];
    struct batch *batch = &scratch->batch;

    for (uint32_t page = 0; !program->sink.kind && page < PS_CHUNK_PAGES; page++)
        pages[page] = (uint16_t)(page_rows[page + 1] - page_rows[page]);
    batch_init(batch, &scratch->registers, scratch->subtotals, program, job);
    for (uint32_t first = 0; first < rows; first += PS_LANES) {
        uint32_t count = min32(rows - first, PS_LANES);

        batch_reset(batch, NULL, piece_columns(piece));
        batch->count = count;
        for (uint32_t lane = 0; lane < count; lane++)
            batch->position[lane] = first + lane;
        evaluate_batch(batch);
        report_cached_rows(batch, piece, first, count, pages);
    }
}

bool cpu_finish(struct cpu_scratch *scratch, const struct ps_program *program,
                const struct scan_job *job)
{
    struct ps_table_counters *counters = job->sink.counters;

    if (!program->sink.kind)
        return false;
    batch_init(&scratch->batch, &scratch->registers, scratch->subtotals, program, job);

    uint32_t groups = min32(load_acquire32(&counters->records), job->sink.shape.record_capacity);
    for (uint32_t group = 1; group <= min32(groups, subtotal_groups(&program->sink)); group++)
        for (uint32_t i = 0; i < program->sink.accumulator_count; i++)
            flush_subtotals(&scratch->batch, i, group);
    for (uint32_t i = 0; i <= program->join_count; i++) {
        merge_shared(MERGE_ADD, &counters->rows[i], scratch->registers.tallies[i]);
        scratch->registers.tallies[i] = 0;
    }
    return load_acquire32(&counters->failures) != 0;
}

void cpu_index_records(const struct scan_job *job)
{
    for (uint32_t i = 1; i <= job->record_count; i++)
        index_record(&job->sink, job->first_record + i);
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

void cpu_decode_piece(struct cpu_scratch *scratch, const struct ps_program *program,
                      const uint8_t *pages, const struct ps_block_mask *mask,
                      struct decoded_piece *piece)
{
    struct batch *batch = &scratch->batch;
    uint32_t rows = 0;

    batch_init(batch, &scratch->registers, NULL, program, NULL);
    for (uint32_t page = 0; page < PS_CHUNK_PAGES; rows += batch->count) {
        batch_reset(batch, pages, NULL);
        for (; page < PS_CHUNK_PAGES; page++) {
            piece->page_rows[page] = rows + batch->count;
            if (!ps_mask_has(mask, page))
                continue;
            if (!batch_has_room(batch, pages + (size_t)page * PS_PAGE_BYTES))
                break;
            gather_page(scratch, page * PS_PAGE_BYTES);
        }
        for (uint32_t lane = 0; lane < batch->count; lane++)
            piece->items[rows + lane] = scratch->items[lane] + 1;
        decode_batch(batch, piece, rows);
    }
    piece->page_rows[PS_CHUNK_PAGES] = rows;
}
