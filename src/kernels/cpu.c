/* The CPU kernel: fills a batch with the tuples of several pages, evaluates it, emits the rows. */
#include "kernels/emit.h"
#include "kernels/evaluate.h"
#include "kernels/verify.h"

#if defined(__x86_64__) && !defined(__clang__)
#define FOR_EACH_CPU_LEVEL \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FOR_EACH_CPU_LEVEL
#endif

#define PAGE_UNUSABLE UINT32_MAX

struct cpu_scratch {
    struct batch batch;
    uint16_t items[PS_LANES];             /* each row's line pointer */
    uint32_t page_tuples[PS_CHUNK_PAGES]; /* each page's number of rows, or PAGE_UNUSABLE */
};

const size_t cpu_scratch_bytes = sizeof(struct cpu_scratch);

/* Adds a page's tuples to the batch and returns their number, or adds none of a damaged page. */
PS_FN uint32_t gather_page(struct cpu_scratch *scratch, uint32_t page)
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

PS_FN struct ps_page_result emit_page(const struct cpu_scratch *scratch, uint32_t page,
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

/* Fills the batch from page `from` on, and returns the first page that it left out. */
PS_FN uint32_t gather_pages(struct cpu_scratch *scratch, const struct scan_job *job, uint32_t first,
                            uint32_t from, uint32_t count)
{
    uint32_t i = from;

    for (; i < count; i++) {
        const uint8_t *page = scratch->batch.pages + (size_t)i * PS_PAGE_BYTES;

        if (page_header_is_sane(page) && scratch->batch.count + page_item_count(page) > PS_LANES)
            break;

        uint32_t parts = page_needs_checksum(job, first + i) ? checksum_part(page, 0) : 0;
        scratch->page_tuples[i] = page_is_usable(job, first + i, page, parts)
                                      ? gather_page(scratch, i * PS_PAGE_BYTES)
                                      : PAGE_UNUSABLE;
    }
    return i;
}

FOR_EACH_CPU_LEVEL
void cpu_scan_pages(struct cpu_scratch *scratch, const struct ps_program *program,
                    struct scan_job *job, const uint8_t *pages, uint32_t first, uint32_t count,
                    struct ps_result *result)
{
    for (uint32_t i = 0; i < count;) {
        batch_reset(&scratch->batch, program, pages);

        uint32_t end = gather_pages(scratch, job, first, i, count);

        evaluate(&scratch->batch);
        for (uint32_t row = 0; i < end; i++) {
            uint32_t tuples = scratch->page_tuples[i];

            if (tuples == PAGE_UNUSABLE) {
                result->pages[first + i] = page_rejected();
                continue;
            }
            result->pages[first + i] =
                emit_page(scratch, i * PS_PAGE_BYTES, row, tuples, job, result->rows);
            row += tuples;
        }
    }
}
