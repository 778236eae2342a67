#include "engine/table.h"

#include <stdlib.h>

#include "engine/host.h"

#define COUNTER_BYTES 256
#define LEFTOVER_BYTES (PS_MAX_LEFTOVERS * sizeof(uint64_t))

/* With the key bitmap. */
static size_t bucket_bytes(const struct table *view)
{
    return ((size_t)view->bucket_mask + 1) * sizeof(uint32_t) << HAS_KEY_BITMAP(&view->shape);
}

struct engine_table *table_create(struct heap *heap, unsigned device,
                                  const struct ps_table_shape *shape)
{
    struct table view = {
        .shape = *shape, .record_bytes = PS_RECORD_BYTES(shape), .bucket_mask = 15};
    size_t record_bytes = (size_t)view.record_bytes * shape->record_capacity;

    while (shape->key_count > 0 && view.bucket_mask / 2 < shape->record_capacity)
        view.bucket_mask = view.bucket_mask * 2 + 1;
    view.bucket_mask >>= HAS_KEY_BITMAP(shape);

    size_t bytes = COUNTER_BYTES + bucket_bytes(&view) + LEFTOVER_BYTES + record_bytes +
                   shape->string_capacity + PS_READ_SLACK;
    uint8_t *memory = heap_allocate(heap, bytes);
    if (!memory)
        return NULL;
    view.counters = (struct ps_table_counters *)memory;
    view.buckets = (uint32_t *)(memory + COUNTER_BYTES);
    view.leftovers = (uint64_t *)(memory + COUNTER_BYTES + bucket_bytes(&view));
    view.records = (uint8_t *)view.leftovers + LEFTOVER_BYTES;
    view.strings = view.records + record_bytes;

    struct engine_table *table = host_allocate(sizeof(*table));
    *table = (struct engine_table){.references = 1,
                                   .heap = heap,
                                   .device = device,
                                   .bytes = bytes,
                                   .view = view,
                                   .shadow_lock = PTHREAD_MUTEX_INITIALIZER};
    return table;
}

void table_release(struct engine_table *table)
{
    if (!table || --table->references > 0)
        return;
    table_release(table->shadow);
    program_release(table->filler);
    heap_free(table->heap, (uint8_t *)table->view.counters, table->bytes);
    free(table);
}

/* A grouped table with no cells starts with its one group. */
void table_clear(const struct engine_table *table, struct buffer *buffer, uint32_t records,
                 uint32_t string_bytes)
{
    const struct table *view = &table->view;
    struct ps_table_counters *counters = (struct ps_table_counters *)buffer->input.pages;
    bool one_group = view->shape.is_grouped && view->shape.cell_count == 0;

    *counters = (struct ps_table_counters){.records = one_group ? 1 : records,
                                           .string_bytes = string_bytes};
    device_copy(table->device, buffer, view->counters, counters, sizeof(*counters));
    if (one_group)
        device_zero(table->device, buffer, view->records, view->record_bytes);
    else
        device_zero(table->device, buffer, view->buckets, bucket_bytes(view));
    device_wait(table->device, buffer);
}
