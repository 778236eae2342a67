#include "engine/run.h"

#include <string.h>

#include "engine/cache.h"
#include "engine/fill.h"
#include "engine/gpu.h"
#include "engine/tables.h"

#define MOST_BLOCKS (2 * PS_LOOKUP_PIECES) /* in a lookup's launch */

static_assert(PS_LOOKUP_PIECES * CACHED_PIECE_BYTES(MAX_CACHED_COLUMNS) <= PS_CHUNK_BYTES,
              "a lookup's pieces must fit a buffer");

bool run_prepare(struct flight *flight)
{
    const struct task *task = flight->task;
    struct scan_job *job = &flight->buffer->input.job;

    *job = (struct scan_job){.first_block = task->request.first_block,
                             .page_count = task->request.page_count,
                             .verify_checksums = task->request.verify_checksums,
                             .column_count = task->program->load_count};
    if (task->request.type == PS_REQUEST_CHUNK)
        memcpy(job->sources, task->request.sources, job->page_count);
    if (task->request.device != PS_DEVICE_CPU)
        JOB_OUTPUT(&flight->buffer->gpu_result)->sink_failed = false;
    return tables_attach(flight);
}

void run_pages_on_cpu(struct flight *flight, struct cpu_scratch *scratch, struct page_range range)
{
    struct task *task = flight->task;

    cpu_scan_pages(scratch, task->program->code, &flight->buffer->input.job, flight->pages,
                   range.first, range.count, &task_slot(task)->result);
    charge_time(flight, &task->reply.device_ns);
}

void run_pages_on_gpu(struct flight *flight)
{
    uint32_t page_count = flight->task->request.page_count;

    gpu_launch(flight->buffer, flight->task->program, GPU_SCAN_PAGES,
               flight->pages ? page_bytes(page_count) : 0,
               (page_count + GPU_WARPS_PER_BLOCK - 1) / GPU_WARPS_PER_BLOCK);
}

static const struct cached_piece *piece_at(const struct flight *flight, uint32_t index)
{
    const struct buffer_input *input = &flight->buffer->input;

    return (const struct cached_piece *)(input->pages[0] +
                                         index * CACHED_PIECE_BYTES(input->job.column_count));
}

/* A thread takes its rows in turn, so a few pieces are quicker when spread over the whole GPU. */
static uint32_t blocks_per_piece(uint32_t piece_count)
{
    uint32_t blocks = PS_CHUNK_PAGES / GPU_WARPS_PER_BLOCK;

    while (blocks * piece_count > MOST_BLOCKS)
        blocks /= 2;
    return blocks;
}

bool run_lookup(struct flight *flight, struct cpu_scratch *scratch)
{
    struct task *task = flight->task;
    struct scan_job *job = &flight->buffer->input.job;

    job->piece_count = cache_look_up(task, flight->buffer->input.pages[0]);
    if (task->request.device != PS_DEVICE_CPU && job->piece_count > 0) {
        job->blocks_per_piece = blocks_per_piece(job->piece_count);
        gpu_launch(flight->buffer, task->program, GPU_SCAN_PIECES,
                   job->piece_count * CACHED_PIECE_BYTES(job->column_count),
                   job->piece_count * job->blocks_per_piece);
        return true;
    }
    for (uint32_t i = 0; i < job->piece_count; i++)
        cpu_scan_piece(scratch, task->program->code, job, piece_at(flight, i),
                       task_slot(task)->lookup.pages[piece_at(flight, i)->number]);
    return false;
}

static void collect_from_gpu(struct flight *flight)
{
    struct task *task = flight->task;
    const struct ps_result *from = &flight->buffer->gpu_result;
    struct ps_slot *to = task_slot(task);
    bool has_sink = task->program->code->sink.kind != PS_SINK_NONE;

    task->reply.sink_failed = has_sink && JOB_OUTPUT(from)->sink_failed;
    if (task->request.type == PS_REQUEST_CHUNK) {
        for (uint32_t i = 0; i < task->request.page_count; i++) {
            struct ps_page_result page = from->pages[i];

            to->result.pages[i] = page;
            memcpy(to->result.rows + page.offset, from->rows + page.offset, page.bytes);
        }
        return;
    }
    for (uint32_t i = 0; !has_sink && i < flight->buffer->input.job.piece_count; i++) {
        uint32_t number = piece_at(flight, i)->number;

        memcpy(to->lookup.pages[number], JOB_OUTPUT(from)->pages[number],
               sizeof(to->lookup.pages[number]));
    }
}

void run_finish(struct flight *flight, struct cpu_scratch *scratch)
{
    struct task *task = flight->task;

    if (task->request.device != PS_DEVICE_CPU)
        collect_from_gpu(flight);
    else
        task->reply.sink_failed =
            cpu_sink_has_failed(task->program->code, &flight->buffer->input.job);
    if (task->request.type == PS_REQUEST_CHUNK)
        fill_cache(flight, scratch);
    charge_time(flight, &task->reply.device_ns);
}
