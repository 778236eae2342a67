#include "engine/fill.h"

#include "engine/cache.h"
#include "engine/heap.h"
#include "kernels/page.h"

/* Columns that are on their way to the device, from the buffer's result area. */
struct delivery {
    struct flight *flight;
    uint32_t rows;
    size_t staged_bytes;
    uint32_t count;
    struct {
        uint32_t column;
        struct encoding encoding;
    } parcels[CACHE_COLUMNS];
};

/* A page that is not marked all-visible can change without a trace in the visibility map. */
static bool pages_may_be_cached(const struct flight *flight)
{
    const struct ps_request *request = &flight->task->request;
    const struct ps_result *result = &task_slot(flight->task)->result;

    for (uint32_t i = 0; i < PS_CHUNK_PAGES; i++)
        if (ps_mask_has(&request->to_cache, i) &&
            (i >= request->page_count || result->pages[i].status != PS_PAGE_DONE ||
             !page_header_is_sane(flight->pages + page_bytes(i)) ||
             !(page_header(flight->pages + page_bytes(i))->flags & PAGE_ALL_VISIBLE)))
            return false;
    return true;
}

static void deliver(struct delivery *delivery)
{
    struct task *task = delivery->flight->task;

    device_wait(task->request.device, delivery->flight->buffer);
    for (uint32_t i = 0; i < delivery->count; i++)
        cache_store(task, delivery->parcels[i].column, delivery->rows,
                    &delivery->parcels[i].encoding);
    delivery->count = 0;
    delivery->staged_bytes = 0;
}

/* `values` is NULL for the rows' positions. */
static void add_parcel(struct delivery *delivery, uint32_t column,
                       const struct decoded_piece *piece, const struct decoded_column *values)
{
    struct flight *flight = delivery->flight;
    uint8_t *staged = flight->buffer->gpu_result.rows + delivery->staged_bytes;
    size_t room = PS_CHUNK_BYTES - delivery->staged_bytes;
    struct encoding encoding = values ? encode_column(values, delivery->rows, staged, room)
                                      : encode_items(piece, staged, room);

    if (encoding.bytes == 0 && delivery->staged_bytes > 0) {
        deliver(delivery);
        add_parcel(delivery, column, piece, values);
        return;
    }

    uint8_t *memory = encoding.bytes > 0 ? cache_reserve(flight->task, encoding.bytes) : NULL;
    if (memory) {
        device_copy(flight->task->request.device, flight->buffer, memory, staged, encoding.bytes);
        delivery->staged_bytes += encoding.bytes;
    }
    encoding.column.data = memory;
    delivery->parcels[delivery->count].column = column;
    delivery->parcels[delivery->count++].encoding = encoding;
}

void fill_cache(struct flight *flight, struct cpu_scratch *scratch)
{
    static thread_local struct decoded_piece *piece;
    struct task *task = flight->task;
    struct delivery delivery = {.flight = flight};
    uint32_t columns[CACHE_COLUMNS];

    if (!flight->pages || ps_mask_is_empty(&task->request.to_cache) || !pages_may_be_cached(flight))
        return;
    if (!piece)
        piece = host_allocate(sizeof(*piece));

    uint32_t count = cache_columns_wanted(task, columns);
    for (uint32_t first = 0; first < count; first += piece->column_count) {
        bool with_items = columns[first] == 0;

        first += with_items;
        piece->column_count = min32(count - first, DECODED_AT_ONCE);
        for (uint32_t i = 0; i < piece->column_count; i++)
            piece->columns[i].load = task->program->loads[columns[first + i] - 1];
        cpu_decode_piece(scratch, task->program->code, flight->pages, &task->request.to_cache,
                         piece);

        delivery.rows = piece->page_rows[PS_CHUNK_PAGES];
        if (with_items)
            add_parcel(&delivery, 0, piece, NULL);
        for (uint32_t i = 0; i < piece->column_count; i++)
            add_parcel(&delivery, columns[first + i], piece, &piece->columns[i]);
    }
    deliver(&delivery);
}
