/*
 * The GPU kernel: a warp verifies a page, and each of its threads then takes every 32nd tuple.
 *
 * Rows are measured before they are written, so that a page's rows are adjacent and in order.
 * They are assembled in device memory and cross the bus as whole words.
 */
#include "kernels/emit.h"
#include "kernels/evaluate.h"
#include "kernels/verify.h"

#define WHOLE_WARP 0xffffffffu
#define ROUNDS ((PAGE_MAX_ITEMS + GPU_WARP - 1) / GPU_WARP)

/* One thread's tuples of a page. */
struct share {
    uint8_t verdicts[ROUNDS];
    uint32_t sizes[ROUNDS];
    uint32_t tuples;
    uint32_t rows;
    uint32_t bytes;
    bool damaged;
};

PS_FN uint32_t warp_lane(void)
{
    return threadIdx.x % GPU_WARP;
}

PS_FN uint32_t warp_xor(uint32_t value)
{
    for (int distance = GPU_WARP / 2; distance > 0; distance /= 2)
        value ^= __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

/* The sum over this thread and those before it. */
PS_FN uint32_t warp_running_sum(uint32_t value)
{
    for (uint32_t distance = 1; distance < GPU_WARP; distance *= 2) {
        uint32_t before = __shfl_up_sync(WHOLE_WARP, value, distance);
        value += warp_lane() >= distance ? before : 0;
    }
    return value;
}

PS_FN uint32_t warp_sum(uint32_t value)
{
    return __shfl_sync(WHOLE_WARP, warp_running_sum(value), GPU_WARP - 1);
}

PS_FN uint8_t judge_tuple(const struct ps_program *program, const uint8_t *page,
                          const struct tuple *tuple)
{
    struct batch batch;

    batch_reset(&batch, program, page);
    batch_set_lane(&batch, 0, tuple);
    batch.count = 1;
    batch.dense = false; /* or the warp's threads would take different loops */
    evaluate(&batch);
    return batch.verdict[0];
}

PS_FN void filter_share(const struct ps_program *program, const uint8_t *page, struct share *share)
{
    for (uint32_t item = warp_lane(); item < page_item_count(page); item += GPU_WARP) {
        struct tuple tuple;
        enum item_kind kind = page_item(page, 0, item, &tuple);

        share->damaged |= kind == ITEM_DAMAGED;
        if (kind != ITEM_TUPLE)
            continue;
        share->tuples++;

        uint8_t verdict = judge_tuple(program, page, &tuple);
        if (verdict == ROW_REMOVED)
            continue;

        uint32_t size = emit_row(program, page, &tuple, item, verdict == ROW_UNDECIDED, NULL, 0);
        share->verdicts[item / GPU_WARP] = verdict;
        share->sizes[item / GPU_WARP] = size;
        share->rows++;
        share->bytes += size;
    }
}

PS_FN void emit_share(const struct ps_program *program, const uint8_t *page,
                      const struct share *share, uint8_t *rows)
{
    for (uint32_t round = 0; round * GPU_WARP < page_item_count(page); round++) {
        uint32_t item = round * GPU_WARP + warp_lane();
        uint32_t size = share->sizes[round];
        uint32_t end = warp_running_sum(size);
        struct tuple tuple;

        if (size > 0 && page_item(page, 0, item, &tuple) == ITEM_TUPLE)
            emit_row(program, page, &tuple, item, share->verdicts[round] == ROW_UNDECIDED,
                     rows + end - size, size);
        rows += __shfl_sync(WHOLE_WARP, end, GPU_WARP - 1);
    }
}

PS_FN void publish_rows(const uint8_t *from, uint8_t *to, uint32_t bytes)
{
    __syncwarp();
    for (uint32_t word = warp_lane(); word < bytes / sizeof(uint64_t); word += GPU_WARP)
        ((uint64_t *)to)[word] = ((const uint64_t *)from)[word];
}

PS_FN struct ps_page_result scan_page(const struct ps_program *program, struct scan_job *job,
                                      uint32_t index, const uint8_t *page, uint8_t *scratch_rows,
                                      uint8_t *rows)
{
    uint32_t parts =
        page_needs_checksum(job, index) ? warp_xor(checksum_part(page, warp_lane())) : 0;
    struct share share = {};

    if (!page_is_usable(job, index, page, parts))
        return page_rejected();
    filter_share(program, page, &share);

    struct ps_page_result result = {0, warp_sum(share.bytes), (uint16_t)warp_sum(share.tuples),
                                    (uint16_t)warp_sum(share.rows), PS_PAGE_DONE};
    if (__any_sync(WHOLE_WARP, share.damaged) || result.bytes > PS_CHUNK_BYTES)
        return page_rejected();
    if (result.bytes == 0)
        return result;

    if (warp_lane() == 0)
        result.offset = atomicAdd(&job->row_bytes, result.bytes);
    result.offset = __shfl_sync(WHOLE_WARP, result.offset, 0);
    if (result.offset + result.bytes > PS_CHUNK_BYTES)
        return page_rejected();

    emit_share(program, page, &share, scratch_rows + result.offset);
    publish_rows(scratch_rows + result.offset, rows + result.offset, result.bytes);
    return result;
}

extern "C" __global__ void scan_pages(const struct ps_program *__restrict__ program,
                                      struct scan_job *job, const uint8_t *__restrict__ pages,
                                      uint8_t *scratch_rows, struct ps_result *result)
{
    uint32_t index = (blockIdx.x * blockDim.x + threadIdx.x) / GPU_WARP;

    if (index >= job->page_count)
        return;

    struct ps_page_result page =
        scan_page(program, job, index, pages + index * PS_PAGE_BYTES, scratch_rows, result->rows);
    if (warp_lane() == 0)
        result->pages[index] = page;
}
