#include "engine/shadow.h"

#include <sys/param.h>

/* For all queries. Past it, they simply keep to the GPU. */
#define MOST_BYTES ((uint64_t)256 << 20)
#define SPARE_BYTES ((uint64_t)64 << 20)

/* Moving a table is worth it for a scan of this many times its size. A small one always is. */
#define SCAN_TO_TABLE 256
#define SMALL_TABLE_BYTES ((size_t)2 << 20)

static struct heap *shadow_heap;
static struct heap *merge_heap; /* apart, so that shadows cannot leave a merge without memory */

void shadows_start(void)
{
    shadow_heap =
        heap_create(PS_DEVICE_CPU, MIN(MOST_BYTES, host_memory_bytes() / 16), SPARE_BYTES);
    merge_heap = heap_create(PS_DEVICE_CPU, host_memory_bytes(), SPARE_BYTES);
}

/* Between two tables of one shape, of which one is on `gpu`. */
static void copy_table(unsigned gpu, struct buffer *buffer, const struct engine_table *to,
                       const struct engine_table *from)
{
    device_copy(gpu, buffer, to->view.counters, from->view.counters, from->bytes);
    device_wait(gpu, buffer);
}

static void cast_shadow(struct engine_table *table, struct buffer *buffer, struct program *filler)
{
    table->shadow = table_create(shadow_heap, PS_DEVICE_CPU, &table->view.shape);
    if (table->shadow && filler) {
        table_clear(table->shadow, buffer, 0, 0);
        table->filler = filler;
        filler->references++;
    } else if (table->shadow) {
        copy_table(table->device, buffer, table->shadow, table);
    }
}

/* `filler` is the program whose sink the table is, or NULL for a join's. */
static struct engine_table *hold_shadow(struct engine_table *table, struct buffer *buffer,
                                        struct program *filler)
{
    if (pthread_mutex_trylock(&table->shadow_lock) != 0)
        return NULL;
    if (!table->shadow)
        cast_shadow(table, buffer, filler);

    struct engine_table *shadow = table->filler == filler ? table->shadow : NULL;
    if (shadow)
        shadow->references++;
    pthread_mutex_unlock(&table->shadow_lock);
    return shadow;
}

static bool tables_are_small(const struct task *task)
{
    size_t most = SMALL_TABLE_BYTES + page_bytes(task->request.relation_blocks) / SCAN_TO_TABLE;

    for (uint32_t i = 0; i < task->table_count; i++)
        if (task->tables[i]->bytes > most)
            return false;
    return true;
}

bool shadows_attach(struct flight *flight)
{
    struct task *task = flight->task;
    struct scan_job *job = &flight->buffer->input.job;
    struct engine_table *shadows[PS_MAX_JOINS + 1];

    if (!tables_are_small(task))
        return false;
    for (uint32_t i = 0; i < task->table_count; i++) {
        shadows[i] = hold_shadow(task->tables[i], flight->buffer, i == 0 ? task->program : NULL);
        if (!shadows[i]) {
            while (i > 0)
                table_release(shadows[--i]);
            return false;
        }
    }
    for (uint32_t i = 0; i < task->table_count; i++) {
        table_release(task->tables[i]);
        task->tables[i] = shadows[i];
        *(i == 0 ? &job->sink : &job->joins[i - 1]) = shadows[i]->view;
    }
    return true;
}

static bool merge_shadow(const struct engine_table *table, struct buffer *buffer,
                         struct cpu_scratch *scratch)
{
    struct engine_table *whole = table_create(merge_heap, PS_DEVICE_CPU, &table->view.shape);

    if (!whole)
        return false;
    copy_table(table->device, buffer, whole, table);
    cpu_merge(scratch, table->filler->code, &(struct scan_job){.sink = whole->view},
              &table->shadow->view);
    copy_table(table->device, buffer, table, whole);
    table_release(whole);
    return true;
}

bool shadow_dissolve(struct engine_table *table, struct buffer *buffer, struct cpu_scratch *scratch)
{
    pthread_mutex_lock(&table->shadow_lock);

    bool complete = !table->filler || merge_shadow(table, buffer, scratch);

    table_release(table->shadow);
    program_release(table->filler);
    table->shadow = NULL;
    table->filler = NULL;
    pthread_mutex_unlock(&table->shadow_lock);
    return complete;
}
