#include "engine/sharing.h"

#include <sys/param.h>

#include "engine/shadow.h"

/* From this chunk on, those whose number is a power of two try the way that seems worse. */
#define FIRST_TRIAL 4

/* A slower CPU would hold up the scan's window, even while it relieves a GPU that is behind. */
#define TOLERABLE_SLOWNESS 3

/* A GPU would be sent the gaps too, so it gets no chunk with only this share of its pages. */
#define SPARSE_SHARE 8

/* A new sample counts for one part in so many. */
#define SMOOTHING 4

/* Of two costs that differ by more than this factor, the higher was an accident. */
#define OUTLIER 2

bool sharing_is_possible(const struct task *task)
{
    return task->request.may_share && task->request.device != PS_DEVICE_CPU &&
           ps_mask_is_empty(&task->request.to_cache) && cpu_can_merge(task->program->code);
}

static uint32_t wanted_pages(const struct ps_request *request)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < request->page_count; i++)
        count += request->sources[i] != PS_SOURCE_SKIPPED;
    return count;
}

static bool cpu_is_better(const struct task *task, uint32_t pages, bool gpu_is_behind)
{
    struct program *program = task->program;

    if (task->table_count == 0 && pages * SPARSE_SHARE <= task->request.page_count)
        return true;

    unsigned number = ++program->shared_chunks;
    uint64_t cpu = program->costs[PS_DEVICE_CPU];
    uint64_t gpu = program->costs[PS_DEVICE_GPU];
    bool seems_better = cpu > 0 && cpu <= gpu * (gpu_is_behind ? TOLERABLE_SLOWNESS : 1);

    return seems_better != (number >= FIRST_TRIAL && powerof2(number));
}

struct sample sharing_place(struct flight *flight, bool gpu_is_behind)
{
    struct task *task = flight->task;
    uint32_t pages = wanted_pages(&task->request);
    bool on_cpu = cpu_is_better(task, pages, gpu_is_behind) && shadows_attach(flight);

    if (on_cpu)
        task->request.device = task->reply.device = PS_DEVICE_CPU;
    task->program->references++;
    return (struct sample){task->program, on_cpu ? PS_DEVICE_CPU : PS_DEVICE_GPU, pages,
                           host_thread_ns()};
}

/* Threads may overwrite each other's updates, which loses only a sample. */
void sharing_learn(struct sample sample)
{
    atomic_uint *cost = &sample.program->costs[sample.device];
    uint64_t seen = (host_thread_ns() - sample.began_ns) / MAX(sample.pages, 1) + 1;
    uint64_t known = *cost;

    known = known ? MIN(known, OUTLIER * seen) : seen;
    *cost = (unsigned)((known * (SMOOTHING - 1) + MIN(seen, OUTLIER * known)) / SMOOTHING);
    program_release(sample.program);
}
