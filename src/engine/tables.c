#include "engine/tables.h"

#include <string.h>

#include "engine/gpu.h"
#include "engine/heap.h"
#include "engine/shadow.h"

/* What is kept for the next query. The budget is the backends' to keep, since they can wait. */
#define HOST_SPARE_BYTES ((uint64_t)256 << 20)
#define GPU_SPARE_BYTES ((uint64_t)2 << 30)

static struct heap *heaps[PS_MAX_DEVICES];

void tables_start(void)
{
    heaps[PS_DEVICE_CPU] = heap_create(PS_DEVICE_CPU, host_memory_bytes(), HOST_SPARE_BYTES);
    for (unsigned device = PS_DEVICE_GPU; device < PS_MAX_DEVICES; device++)
        heaps[device] = heap_create(device, UINT64_MAX, GPU_SPARE_BYTES);
    shadows_start();
}

/* The task keeps the table alive until it is answered. NULL if there is none on its device. */
static struct engine_table *hold(struct task *task, uint32_t number)
{
    struct client *client = task->client;

    pthread_mutex_lock(&client->tables_lock);

    struct engine_table *table = client->tables[number];
    if (table && table->device == task->request.device) {
        table->references++;
        task->tables[task->table_count++] = table;
    } else {
        table = NULL;
    }
    pthread_mutex_unlock(&client->tables_lock);
    return table;
}

static void replace(struct client *client, uint32_t number, struct engine_table *table)
{
    pthread_mutex_lock(&client->tables_lock);

    struct engine_table *old = client->tables[number];
    client->tables[number] = table;
    pthread_mutex_unlock(&client->tables_lock);
    table_release(old);
}

void tables_forget(struct client *client)
{
    for (uint32_t number = 0; number < PS_MAX_TABLES; number++)
        replace(client, number, NULL);
}

static bool keeps_only_what_exists(const struct ps_table_request *request,
                                   const struct engine_table *old)
{
    return old ? request->records <= old->view.shape.record_capacity &&
                     request->string_bytes <= old->view.shape.string_capacity &&
                     (request->records == 0 ||
                      old->view.record_bytes == PS_RECORD_BYTES(&request->shape))
               : request->records == 0 && request->string_bytes == 0;
}

static enum ps_reply_status reshape(struct flight *flight, struct engine_table *old)
{
    struct task *task = flight->task;
    const struct ps_table_request *request = &task->request.table;

    if (!keeps_only_what_exists(request, old))
        return PS_REPLY_INVALID;
    if (old && memcmp(&old->view.shape, &request->shape, sizeof(request->shape)) == 0) {
        table_clear(old, flight->buffer, request->records, request->string_bytes);
        return PS_REPLY_DONE;
    }

    unsigned device = task->request.device;
    struct engine_table *table = table_create(heaps[device], device, &request->shape);
    if (table && old) {
        device_copy(table->device, flight->buffer, table->view.records, old->view.records,
                    (size_t)request->records * old->view.record_bytes);
        device_copy(table->device, flight->buffer, table->view.strings, old->view.strings,
                    request->string_bytes);
    }
    if (table)
        table_clear(table, flight->buffer, request->records, request->string_bytes);
    replace(task->client, request->number, table);
    return table ? PS_REPLY_DONE : PS_REPLY_NO_MEMORY;
}

/* An area's address, and its size when so many records, string bytes and leftovers are in use. */
static uint8_t *area_of(const struct table *view, uint8_t area, const struct ps_table_counters *use,
                        uint64_t *bytes)
{
    switch (area) {
    case PS_AREA_RECORDS:
        *bytes = (uint64_t)use->records * view->record_bytes;
        return view->records;
    case PS_AREA_STRINGS:
        *bytes = use->string_bytes;
        return view->strings;
    default:
        *bytes = use->leftovers * sizeof(uint64_t);
        return (uint8_t *)view->leftovers;
    }
}

/* The request's bytes within the table, or NULL if they are not. */
static uint8_t *requested_bytes(const struct table *view, const struct ps_table_request *request)
{
    struct ps_table_counters full = {.records = view->shape.record_capacity,
                                     .string_bytes = view->shape.string_capacity,
                                     .leftovers = PS_MAX_LEFTOVERS};
    uint64_t size;
    uint8_t *area = area_of(view, request->area, &full, &size);

    return request->offset <= size && request->bytes <= size - request->offset
               ? area + request->offset
               : NULL;
}

/* Through the buffer: a GPU copies fastest to pinned memory, and only used bytes may go on. */
static void read_area(struct flight *flight, const struct engine_table *table, const uint8_t *from)
{
    struct task *task = flight->task;
    const struct ps_table_request *request = &task->request.table;
    struct buffer_input *input = &flight->buffer->input;
    uint64_t used;

    device_copy(table->device, flight->buffer, input->slack, table->view.counters,
                sizeof(task->reply.counters));
    device_copy(table->device, flight->buffer, input->pages, from, request->bytes);
    device_wait(table->device, flight->buffer);
    memcpy(&task->reply.counters, input->slack, sizeof(task->reply.counters));

    area_of(&table->view, request->area, &task->reply.counters, &used);
    used = task->reply.counters.failures || used < request->offset ? 0 : used - request->offset;
    memcpy(task_slot(task)->bytes, input->pages, used < request->bytes ? used : request->bytes);
}

static enum ps_reply_status index_records(struct flight *flight, const struct engine_table *table)
{
    const struct ps_table_request *request = &flight->task->request.table;
    struct scan_job *job = &flight->buffer->input.job;
    uint32_t capacity = table->view.shape.record_capacity;

    if (request->records == 0 || request->offset > capacity ||
        request->records > capacity - request->offset || table->view.shape.is_grouped)
        return PS_REPLY_INVALID;
    job->sink = table->view;
    job->first_record = (uint32_t)request->offset;
    job->record_count = request->records;
    if (table->device != PS_DEVICE_CPU)
        gpu_launch(flight->buffer, NULL, GPU_INDEX_RECORDS, 0,
                   (request->records + GPU_BLOCK_THREADS - 1) / GPU_BLOCK_THREADS);
    else
        cpu_index_records(job);
    device_wait(table->device, flight->buffer);
    return PS_REPLY_DONE;
}

enum ps_reply_status tables_serve(struct flight *flight, struct cpu_scratch *scratch)
{
    struct task *task = flight->task;
    const struct ps_table_request *request = &task->request.table;
    struct engine_table *table = hold(task, request->number);

    if (table && !shadow_dissolve(table, flight->buffer, scratch)) {
        replace(task->client, request->number, NULL);
        return PS_REPLY_NO_MEMORY;
    }
    if (task->request.type == PS_REQUEST_SHAPE)
        return reshape(flight, table);
    if (!table)
        return PS_REPLY_INVALID;
    if (task->request.type == PS_REQUEST_INDEX)
        return index_records(flight, table);

    uint8_t *bytes = requested_bytes(&table->view, request);
    if (!bytes)
        return PS_REPLY_INVALID;
    if (task->request.type == PS_REQUEST_READ) {
        read_area(flight, table, bytes);
    } else {
        device_copy(table->device, flight->buffer, bytes, task_slot(task)->bytes, request->bytes);
        device_wait(table->device, flight->buffer);
    }
    return PS_REPLY_DONE;
}

static bool suits_sink(const struct ps_table_shape *shape, const struct ps_sink *sink)
{
    bool grouped = sink->kind == PS_SINK_GROUP;

    return shape->cell_count == sink->cell_count && shape->word_count == sink->word_count &&
           shape->is_grouped == grouped && (!grouped || shape->key_count == shape->cell_count);
}

bool tables_attach(struct flight *flight)
{
    const struct ps_program *program = flight->task->program->code;
    struct scan_job *job = &flight->buffer->input.job;

    if (program->sink.kind == PS_SINK_NONE)
        return true;

    const struct engine_table *table = hold(flight->task, program->sink.table);
    if (!table || !suits_sink(&table->view.shape, &program->sink))
        return false;
    job->sink = table->view;

    for (uint32_t i = 0; i < program->join_count; i++) {
        table = hold(flight->task, program->joins[i].table);
        if (!table || table->view.shape.is_grouped ||
            table->view.shape.cell_count != program->joins[i].cell_count)
            return false;
        job->joins[i] = table->view;
    }
    return true;
}
