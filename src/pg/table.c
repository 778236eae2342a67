/* Each area of a table travels through the arena slot of the same number. */
#include "pg/table.h"

#include <math.h>

#include "miscadmin.h"

#define MIN_RECORDS 16
#define MIN_STRING_BYTES 4096
#define GROWTH 8

/* The counters come with this much of the records, which is all of most results. */
#define FIRST_READ_BYTES 32768u

/* On the CPU, one thread indexes this many records at a time. */
#define INDEX_RECORDS 32768u
#define INDEX_REQUESTS 32u

#define LEFTOVER_BYTES ((int64)(PS_MAX_LEFTOVERS * sizeof(uint64)))

/* A hashed record also has two to four buckets. */
static uint64 bytes_per_record(const struct ps_table_shape *shape)
{
    return PS_RECORD_BYTES(shape) + (shape->key_count > 0 ? 4 * sizeof(uint32) : 0);
}

static int64 shape_bytes(const struct ps_table_shape *shape)
{
    return (int64)(shape->record_capacity * bytes_per_record(shape) + shape->string_capacity);
}

static int64 server_room(const Table *table)
{
    return Max(link_table_room(table->link) - LEFTOVER_BYTES, 0);
}

/* Scales both down, if need be, to fit `most_bytes`. */
static void set_capacity(Table *table, double records, double string_bytes, double most_bytes)
{
    struct ps_table_shape *shape = &table->shape;
    double share = Min(1, most_bytes / (records * (double)bytes_per_record(shape) + string_bytes));

    *table->budget += shape_bytes(shape);
    shape->record_capacity = (uint32)Min(Max(records * share, MIN_RECORDS), PS_MAX_RECORDS);
    shape->string_capacity =
        (uint32)Min(Max(string_bytes * share, MIN_STRING_BYTES), PS_MAX_STRING_BYTES);
    *table->budget -= shape_bytes(shape);
}

void table_plan(Table *table, struct ps_table_shape layout, double records, double string_bytes)
{
    *table->budget += shape_bytes(&table->shape);
    table->shape = layout;
    table->records = table->string_bytes = 0;
    set_capacity(table, records, string_bytes, (double)Min(*table->budget, server_room(table)) / 2);
}

bool table_plan_growth(Table *table, uint32 failures, uint64 most_bytes)
{
    struct ps_table_shape *shape = &table->shape;
    double record_bytes = (double)shape->record_capacity * (double)bytes_per_record(shape);
    int64 largest = Min((int64)most_bytes, server_room(table));
    double room = (double)Min(largest - shape_bytes(shape), *table->budget);
    double growing = (failures & PS_OUT_OF_RECORDS ? record_bytes : 0) +
                     (failures & PS_OUT_OF_STRINGS ? shape->string_capacity : 0);
    double factor = growing > 0 ? Min(GROWTH, 1 + room / growing) : 0;
    int64 before = shape_bytes(shape);

    if (factor < 1.25)
        return false;
    set_capacity(table, shape->record_capacity * (failures & PS_OUT_OF_RECORDS ? factor : 1),
                 shape->string_capacity * (failures & PS_OUT_OF_STRINGS ? factor : 1), INFINITY);
    return shape_bytes(shape) > before;
}

static struct ps_request request_for(const Table *table, enum ps_request_type type, uint32 slot)
{
    return (struct ps_request){.type = (uint8)type, .slot = slot, .table.number = table->number};
}

bool table_reset(Table *table)
{
    struct ps_request request = request_for(table, PS_REQUEST_SHAPE, PS_AREA_COUNT);

    request.table.shape = table->shape;
    request.table.records = table->records;
    request.table.string_bytes = table->string_bytes;
    table->exists =
        link_shape_table(table->link, &request, shape_bytes(&table->shape) + LEFTOVER_BYTES);
    return table->exists;
}

static uint8 *area_slot(const Table *table, enum ps_table_area area)
{
    return link_slot(table->link, area)->bytes;
}

static bool transfer(Table *table, enum ps_request_type type, enum ps_table_area area,
                     uint64 offset, uint32 bytes, struct ps_reply *reply)
{
    struct ps_request request = request_for(table, type, area);

    request.table.area = (uint8)area;
    request.table.offset = offset;
    request.table.bytes = bytes;
    if (!link_call(table->link, &request, reply))
        return false;
    link_note_use(table->link, area, bytes);
    return true;
}

bool table_read_counters(Table *table, struct ps_table_counters *counters)
{
    uint64 capacity = table->shape.record_capacity * PS_RECORD_BYTES(&table->shape);
    struct ps_reply reply;

    if (!transfer(table, PS_REQUEST_READ, PS_AREA_RECORDS, 0,
                  (uint32)Min(capacity, FIRST_READ_BYTES), &reply))
        return false;
    *counters = reply.counters;
    return true;
}

bool table_read_leftovers(Table *table, uint32 count, Leftovers *leftovers)
{
    struct ps_reply reply;

    if (count == 0)
        return true;
    if (!transfer(table, PS_REQUEST_READ, PS_AREA_LEFTOVERS, 0, count * (uint32)sizeof(uint64),
                  &reply))
        return false;
    leftovers_add_rows(leftovers, (uint64 *)area_slot(table, PS_AREA_LEFTOVERS), count);
    return true;
}

static void *fetch_area(Table *table, enum ps_table_area area, uint64 bytes)
{
    struct ps_reply reply;

    if (bytes <= (area == PS_AREA_RECORDS ? FIRST_READ_BYTES : 0))
        return area_slot(table, area);
    if (bytes <= PS_CHUNK_BYTES)
        return transfer(table, PS_REQUEST_READ, area, 0, (uint32)bytes, &reply)
                   ? area_slot(table, area)
                   : NULL;

    uint8 *copy = MemoryContextAllocHuge(CurrentMemoryContext, bytes);
    for (uint64 offset = 0; offset < bytes; offset += PS_CHUNK_BYTES) {
        uint32 part = (uint32)Min(bytes - offset, PS_CHUNK_BYTES);

        CHECK_FOR_INTERRUPTS();
        if (!transfer(table, PS_REQUEST_READ, area, offset, part, &reply))
            return NULL;
        memcpy(copy + offset, area_slot(table, area), part);
    }
    return copy;
}

bool table_fetch(Table *table, uint8 **records, char **strings)
{
    *records = fetch_area(table, PS_AREA_RECORDS, table->records * PS_RECORD_BYTES(&table->shape));
    *strings = fetch_area(table, PS_AREA_STRINGS, table->string_bytes);
    return *records && *strings;
}

/* `end` is the area's size with the unsent bytes. */
static bool send_area(Table *table, enum ps_table_area area, uint64 end)
{
    uint32 bytes = table->unsent[area];
    struct ps_reply reply;

    table->unsent[area] = 0;
    return bytes == 0 || transfer(table, PS_REQUEST_WRITE, area, end - bytes, bytes, &reply);
}

static bool send_all(Table *table)
{
    return send_area(table, PS_AREA_RECORDS, table->records * PS_RECORD_BYTES(&table->shape)) &&
           send_area(table, PS_AREA_STRINGS, table->string_bytes);
}

static bool append_string(Table *table, Bytes string)
{
    while (string.length > 0) {
        uint32 *unsent = &table->unsent[PS_AREA_STRINGS];
        uint32 part = Min((uint32)string.length, PS_CHUNK_BYTES - *unsent);

        memcpy(area_slot(table, PS_AREA_STRINGS) + *unsent, string.data, part);
        *unsent += part;
        table->string_bytes += part;
        string = (Bytes){string.data + part, string.length - (int)part};
        if (*unsent == PS_CHUNK_BYTES && !send_area(table, PS_AREA_STRINGS, table->string_bytes))
            return false;
    }
    return true;
}

static bool make_room(Table *table, uint64 string_bytes)
{
    for (;;) {
        uint32 lacking =
            (table->records == table->shape.record_capacity ? PS_OUT_OF_RECORDS : 0) |
            (table->string_bytes + string_bytes > table->shape.string_capacity ? PS_OUT_OF_STRINGS
                                                                               : 0);

        if (!lacking)
            return true;
        if (!send_all(table) || !table_plan_growth(table, lacking, PG_INT64_MAX) ||
            !table_reset(table))
            return false;
    }
}

bool table_append(Table *table, struct ps_cell *cells, const Bytes *strings)
{
    uint32 record_bytes = PS_RECORD_BYTES(&table->shape);
    uint64 string_bytes = 0;

    for (int i = 0; i < table->shape.cell_count; i++)
        string_bytes += cells[i].is_string && cells[i].aux > PS_INLINE_BYTES ? cells[i].aux : 0;
    if (!make_room(table, string_bytes) ||
        (table->unsent[PS_AREA_RECORDS] + record_bytes > PS_CHUNK_BYTES && !send_all(table)))
        return false;

    for (int i = 0; i < table->shape.cell_count; i++) {
        if (!cells[i].is_string || cells[i].aux == 0)
            continue;
        if (cells[i].aux <= PS_INLINE_BYTES) {
            memcpy(&cells[i].bits, strings[i].data, (Size)cells[i].aux);
            continue;
        }
        cells[i].bits = table->string_bytes;
        if (!append_string(table, strings[i]))
            return false;
    }
    memcpy(area_slot(table, PS_AREA_RECORDS) + table->unsent[PS_AREA_RECORDS] +
               sizeof(struct ps_record),
           cells, table->shape.cell_count * sizeof(*cells));
    table->unsent[PS_AREA_RECORDS] += record_bytes;
    table->records++;
    return true;
}

/* One that has grown in leaps may hold most of the budget, with the next table still to come. */
static bool give_back_room(Table *table)
{
    int64 bytes = shape_bytes(&table->shape);
    uint64 used = table->records * bytes_per_record(&table->shape) + table->string_bytes;

    if (bytes - (int64)used <= *table->budget || (int64)used > server_room(table))
        return true;
    set_capacity(table, table->records, table->string_bytes, INFINITY);
    return table_reset(table);
}

bool table_index(Table *table)
{
    uint32 step = table->link->device == PS_DEVICE_CPU ? INDEX_RECORDS : PS_MAX_RECORDS;
    uint64 waited_ns = 0;
    bool up = send_all(table) && give_back_room(table);

    for (uint32 first = 0; up && first < table->records;) {
        uint32 sent = 0;
        struct ps_reply reply;

        for (; up && sent < INDEX_REQUESTS && first < table->records; sent++, first += step) {
            struct ps_request request = request_for(table, PS_REQUEST_INDEX, sent);

            request.table.offset = first;
            request.table.records = Min(step, table->records - first);
            up = link_send(table->link, &request, -1);
        }
        while (up && sent-- > 0)
            up = link_receive(table->link, &reply, &waited_ns);
    }
    return up;
}
