/*
 * The GPU kernels. A warp verifies a page, and each of its threads then takes every 32nd tuple; of
 * a cached piece, a warp sieves a run of rows, and interprets those that are left 32 at a time.
 *
 * Result rows are measured before they are written, so that a page's rows are adjacent and in
 * order. They are assembled in device memory and cross the bus as whole words.
 */
#include "kernels/emit.h"
#include "kernels/gpu_sieve.h"
#include "kernels/verify.h"

#define ROUNDS ((PAGE_MAX_ITEMS + GPU_WARP - 1) / GPU_WARP)

/* One thread's tuples of a page. */
struct share {
    uint8_t verdicts[ROUNDS];
    uint32_t sizes[ROUNDS];
    uint32_t tuples;
    uint32_t rows;
    uint32_t bytes;
};

/* Every thread of a block must call this and finish_block(). */
PS_FN void start_block(struct batch *batch, struct registers *registers,
                       const struct ps_program *program, const struct scan_job *job)
{
    __shared__ uint64_t subtotals[SUBTOTAL_WORDS * SUBTOTAL_COPIES];
    uint32_t groups = min32(subtotal_groups(&program->sink), job->sink.shape.record_capacity);

    batch->registers = registers;
    batch_init(batch, subtotals, program, job);
    for (uint32_t i = 0; i <= program->join_count; i++)
        registers->tallies[i] = 0;
    for (uint32_t i = threadIdx.x; i < groups * program->sink.word_count * SUBTOTAL_COPIES;
         i += blockDim.x)
        subtotals[i] = 0;
    __syncthreads();
}

PS_FN void finish_block(const struct batch *batch, struct job_output *output)
{
    const struct ps_sink *sink = &batch->program->sink;
    const struct table *table = &batch->job->sink;
    uint32_t groups = min32(subtotal_groups(sink), table->shape.record_capacity);

    __syncthreads();
    if (!sink->kind)
        return;
    for (uint32_t i = threadIdx.x; i < groups * sink->accumulator_count; i += blockDim.x)
        flush_subtotals(batch, i % sink->accumulator_count, i / sink->accumulator_count + 1);
    for (uint32_t i = 0; i <= batch->program->join_count; i++) {
        uint32_t rows = warp_sum((uint32_t)batch->registers->tallies[i]);

        if (warp_lane() == 0)
            merge_shared(MERGE_ADD, &table->counters->rows[i], rows);
    }
    if (threadIdx.x == 0 && load_acquire32(&table->counters->failures))
        output->sink_failed = true;
}

PS_FN uint8_t judge_tuple(struct batch *batch, const uint8_t *page, const struct tuple *tuple)
{
    batch_reset(batch, page, NULL);
    batch_set_lane(batch, 0, tuple);
    batch->count = 1;
    batch->dense = false; /* or the warp's threads would take different loops */
    evaluate(batch);
    return batch->verdict[0];
}

/* Before any row is evaluated, since a sink cannot take one back. */
PS_FN bool has_damaged_item(const uint8_t *page)
{
    struct tuple tuple;
    bool damaged = false;

    for (uint32_t item = warp_lane(); item < page_item_count(page); item += GPU_WARP)
        damaged |= page_item(page, 0, item, &tuple) == ITEM_DAMAGED;
    return __any_sync(WHOLE_WARP, damaged);
}

PS_FN void judge_item(struct batch *batch, const uint8_t *page, uint32_t block, uint32_t item,
                      struct share *share)
{
    struct tuple tuple;

    if (item >= page_item_count(page) || page_item(page, 0, item, &tuple) != ITEM_TUPLE)
        return;
    share->tuples++;

    uint8_t verdict = judge_tuple(batch, page, &tuple);
    if (batch->program->sink.kind) {
        if (verdict & ROW_UNDECIDED)
            table_add_leftover(&batch->job->sink, (uint64_t)block << 16 | (item + 1));
    } else if (verdict != ROW_REMOVED) {
        uint32_t size =
            emit_row(batch->program, page, &tuple, item, verdict == ROW_UNDECIDED, NULL, 0);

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

PS_FN struct ps_page_result scan_page(struct batch *batch, struct scan_job *job, uint32_t index,
                                      const uint8_t *page, uint8_t *scratch_rows, uint8_t *rows)
{
    uint32_t parts =
        page_needs_checksum(job, index) ? warp_xor(checksum_part(page, warp_lane())) : 0;
    struct share share = {};

    if (!page_is_usable(job, index, page, parts) || has_damaged_item(page))
        return page_rejected();
    for (uint32_t first = 0; first < page_item_count(page); first += GPU_WARP) {
        judge_item(batch, page, job->first_block + index, first + warp_lane(), &share);
        __syncwarp();
    }

    struct ps_page_result result = {0, warp_sum(share.bytes), (uint16_t)warp_sum(share.tuples),
                                    (uint16_t)warp_sum(share.rows), PS_PAGE_DONE};
    if (result.bytes > PS_CHUNK_BYTES)
        return page_rejected();
    if (result.bytes == 0)
        return result;

    if (warp_lane() == 0)
        result.offset = atomicAdd(&job->row_bytes, result.bytes);
    result.offset = __shfl_sync(WHOLE_WARP, result.offset, 0);
    if (result.offset + result.bytes > PS_CHUNK_BYTES)
        return page_rejected();

    emit_share(batch->program, page, &share, scratch_rows + result.offset);
    publish_rows(scratch_rows + result.offset, rows + result.offset, result.bytes);
    return result;
}

#define KERNEL(name, blocks_per_multiprocessor)                                                \
    extern "C" __global__ void __launch_bounds__(GPU_BLOCK_THREADS, blocks_per_multiprocessor) \
        name(const struct ps_program *__restrict__ program, struct scan_job *job,              \
             const uint8_t *__restrict__ input, uint8_t *scratch_rows, struct ps_result *result)

/* The link, not the GPU, limits this one, so it can have all the registers that it likes. */
KERNEL(scan_pages, 1)
{
    uint32_t index = (blockIdx.x * blockDim.x + threadIdx.x) / GPU_WARP;
    struct registers registers;
    struct batch batch;

    start_block(&batch, &registers, program, job);
    if (index < job->page_count) {
        struct ps_page_result page = scan_page(&batch, job, index, input + index * PS_PAGE_BYTES,
                                               scratch_rows, result->rows);
        if (warp_lane() == 0)
            result->pages[index] = page;
    }
    finish_block(&batch, JOB_OUTPUT(result));
}

PS_FN void judge_cached_row(struct batch *batch, const struct cached_piece *piece, uint32_t row,
                            uint32_t *page_flags)
{
    batch_reset(batch, NULL, piece_columns(piece));
    batch->position[0] = row;
    batch->count = 1;
    evaluate(batch);
    if (batch->program->sink.kind && (batch->verdict[0] & ROW_UNDECIDED))
        table_add_leftover(&batch->job->sink, place_of_row(piece, row));
    else if (!batch->program->sink.kind && batch->verdict[0] != ROW_REMOVED)
        atomic_or32(&page_flags[page_of_row(piece, row)], PS_PAGE_MATCHES);
}

/* A warp's rows that are yet to be interpreted. */
struct row_queue {
    uint32_t *rows;
    uint32_t count;
};

#define SIEVED_AT_ONCE (SIEVE_ROWS * GPU_WARP)

/* Bit i of `alive` stands for the row `first` + i. */
PS_FN void enqueue(struct row_queue *queue, uint32_t first, uint32_t alive)
{
    uint32_t end = warp_running_sum(__popc(alive));
    uint32_t *place = queue->rows + queue->count + end - __popc(alive);

    for (; alive; alive &= alive - 1)
        *place++ = first + PS_LOWEST_BIT(alive);
    queue->count += __shfl_sync(WHOLE_WARP, end, GPU_WARP - 1);
    __syncwarp();
}

/* Bit i is set if the row `first` + i comes before `end`. */
PS_FN uint32_t rows_before(uint32_t first, uint32_t end)
{
    return first < end ? (1u << min32(end - first, SIEVE_ROWS)) - 1 : 0;
}

PS_FN void judge_cached_rows(struct batch *batch, const struct sieve *sieve,
                             const struct cached_piece *piece, uint32_t first, uint32_t end,
                             uint32_t *page_flags)
{
    __shared__ uint32_t queues[GPU_WARPS_PER_BLOCK][SIEVED_AT_ONCE + GPU_WARP];
    struct row_queue queue = {queues[threadIdx.x / GPU_WARP], 0};
    uint32_t next = first / SIEVE_ROWS * SIEVE_ROWS;

    for (;;) {
        for (; next < end && queue.count < GPU_WARP; next += SIEVED_AT_ONCE) {
            uint32_t own = next + warp_lane() * SIEVE_ROWS;
            uint32_t wanted = rows_before(own, end) & ~rows_before(own, first);

            enqueue(&queue, own, sieve_rows(sieve, own, wanted, batch->registers->tallies));
        }
        if (queue.count == 0)
            break;

        uint32_t count = min32(queue.count, GPU_WARP);
        queue.count -= count;
        if (warp_lane() < count)
            judge_cached_row(batch, piece, queue.rows[queue.count + warp_lane()], page_flags);
        __syncwarp();
    }
}

KERNEL(scan_pieces, 4)
{
    __shared__ uint32_t page_flags[PS_CHUNK_PAGES];
    __shared__ struct sieve sieve;
    const struct cached_piece *piece =
        (const struct cached_piece *)(input + blockIdx.x / job->blocks_per_piece *
                                                  CACHED_PIECE_BYTES(job->column_count));
    const uint32_t *page_rows = cached_offsets(&piece->items);
    uint32_t pages = PS_CHUNK_PAGES / job->blocks_per_piece;
    uint32_t first_page = blockIdx.x % job->blocks_per_piece * pages;
    uint32_t own_page = first_page + threadIdx.x;

    __builtin_assume(piece_columns(piece) != NULL);
    if (threadIdx.x < pages)
        page_flags[own_page] = page_rows[own_page + 1] - page_rows[own_page];
    if (page_rows[first_page] < page_rows[first_page + pages]) {
        uint32_t warp = threadIdx.x / GPU_WARP;
        uint32_t warp_pages = pages / GPU_WARPS_PER_BLOCK;
        const uint32_t *warp_rows = page_rows + first_page + warp * warp_pages;
        struct registers registers;
        struct batch batch;

        if (warp == GPU_WARPS_PER_BLOCK - 1)
            sieve_prepare(&sieve, program, job, piece_columns(piece));
        start_block(&batch, &registers, program, job);
        judge_cached_rows(&batch, &sieve, piece, warp_rows[0], warp_rows[warp_pages], page_flags);
        finish_block(&batch, JOB_OUTPUT(result));
    }
    if (!program->sink.kind && threadIdx.x < pages)
        JOB_OUTPUT(result)->pages[piece->number][own_page] = (uint16_t)page_flags[own_page];
}

KERNEL(index_records, 4)
{
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;

    if (index < job->record_count)
        index_record(&job->sink, job->first_record + index + 1);
}
