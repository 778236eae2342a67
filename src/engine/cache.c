/*
 * Eviction: a piece may displace only columns that have gone unused since its own previous
 * lookup. So one huge scan displaces nothing, and a table that is somewhat too large keeps the
 * share that it has, where plain LRU would always evict what is needed next.
 */
#include "engine/cache.h"

#include <stdlib.h>
#include <string.h>

#include "engine/directory.h"
#include "engine/heap.h"
#include "engine/host.h"
#include "engine/lease.h"

/* Zones are in host memory whatever the device, and take about 150 bytes for a megabyte of heap. */
#define DIRECTORY_BYTES ((uint64_t)256 << 20)

struct directory cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

void cache_start(const uint64_t *budgets)
{
    TAILQ_INIT(&cache.regions);
    for (unsigned device = 0; device < PS_MAX_DEVICES; device++) {
        cache.on[device].heap = heap_create(device, budgets[device], 0);
        cache.on[device].budget = budgets[device];
        TAILQ_INIT(&cache.on[device].columns);
    }
}

/* Adds an entry to the totals, or with a `sign` of -1 takes it out. */
static void count_entry(struct column *column, uint32_t index, int64_t sign)
{
    const struct entry *entry = &column->entries[index];
    uint32_t blocks = (uint32_t)(sign * column->region->pieces[index].blocks);

    column->total.summarized_blocks += entry->zone.is_bounded ? blocks : 0;
    if (entry->values.data) {
        column->total.blocks += blocks;
        column->total.bytes += (uint64_t)(sign * entry->bytes);
        cache.on[column->region->device].resident_bytes += (uint64_t)(sign * entry->bytes);
    }
}

static void set_entry(struct column *column, uint32_t index, struct entry entry)
{
    unsigned device = column->region->device;
    struct entry old = column->entries[index];
    bool was_resident = column->total.bytes > 0;

    count_entry(column, index, -1);
    column->entries[index] = entry;
    count_entry(column, index, 1);
    if (was_resident && column->total.bytes == 0)
        TAILQ_REMOVE(&cache.on[device].columns, column, recency);
    else if (!was_resident && column->total.bytes > 0)
        TAILQ_INSERT_TAIL(&cache.on[device].columns, column, recency);
    if (old.values.data)
        lease_retire(&column->lease, cache.on[device].heap, (uint8_t *)old.values.data, old.bytes);
}

static void evict_values(struct column *column)
{
    for (uint32_t i = 0; i < column->region->piece_count; i++) {
        struct entry entry = column->entries[i];

        entry.values.data = NULL;
        set_entry(column, i, entry);
    }
}

static size_t column_bytes(const struct region *region)
{
    return sizeof(struct column) + region->piece_count * sizeof(struct entry);
}

static size_t region_bytes(uint32_t piece_count)
{
    return sizeof(struct region) + piece_count * sizeof(struct piece);
}

void drop_region(struct region *region)
{
    for (struct column *column = LIST_FIRST(&region->columns), *next; column; column = next) {
        next = LIST_NEXT(column, sibling);
        evict_values(column);
        lease_release(column->lease);
        cache.directory_bytes -= column_bytes(region) + column->key.missing_bytes;
        free(column->missing);
        free(column);
    }
    LIST_REMOVE(region, neighbour);
    TAILQ_REMOVE(&cache.regions, region, recency);
    cache.directory_bytes -= region_bytes(region->piece_count);
    free(region);
}

static uint32_t piece_index(const struct ps_request *request, uint32_t block)
{
    uint32_t region_start = request->first_block / PS_REGION_BLOCKS * PS_REGION_BLOCKS;

    return block / request->cache.piece_blocks - region_start / request->cache.piece_blocks;
}

static uint32_t bucket_of(const struct ps_request *request)
{
    return (request->cache.file.number * 613 + request->first_block / PS_REGION_BLOCKS) %
           REGION_BUCKETS;
}

struct region *find_region(const struct ps_request *request)
{
    struct region *region = LIST_FIRST(&cache.buckets[bucket_of(request)]);

    while (region && !(same_file(&region->key.file, &request->cache.file) &&
                       region->number == request->first_block / PS_REGION_BLOCKS &&
                       region->key.piece_blocks == request->cache.piece_blocks &&
                       region->device == request->device))
        region = LIST_NEXT(region, neighbour);
    return region;
}

static bool region_serves(const struct region *region, const struct ps_request *request)
{
    return region && region->key.map_lsn == request->cache.map_lsn &&
           piece_index(request, request->first_block + request->page_count - 1) <
               region->piece_count;
}

static struct region *create_region(const struct ps_request *request)
{
    uint64_t end = (uint64_t)request->first_block + request->page_count;
    uint64_t region_end =
        ((uint64_t)request->first_block / PS_REGION_BLOCKS + 1) * PS_REGION_BLOCKS;

    if (request->relation_blocks > end)
        end = request->relation_blocks < region_end ? request->relation_blocks : region_end;
    for (struct region *oldest = TAILQ_FIRST(&cache.regions), *next;
         cache.directory_bytes > DIRECTORY_BYTES; oldest = next) {
        next = TAILQ_NEXT(oldest, recency);
        drop_region(oldest);
    }

    uint32_t piece_count = piece_index(request, (uint32_t)(end - 1)) + 1;
    struct region *region = host_allocate(region_bytes(piece_count));

    region->key = request->cache;
    region->number = request->first_block / PS_REGION_BLOCKS;
    region->device = request->device;
    region->piece_count = piece_count;
    LIST_INSERT_HEAD(&cache.buckets[bucket_of(request)], region, neighbour);
    TAILQ_INSERT_TAIL(&cache.regions, region, recency);
    cache.directory_bytes += region_bytes(piece_count);
    return region;
}

static struct region *use_region(const struct ps_request *request)
{
    struct region *region = find_region(request);

    if (region_serves(region, request)) {
        TAILQ_REMOVE(&cache.regions, region, recency);
        TAILQ_INSERT_TAIL(&cache.regions, region, recency);
        return region;
    }
    if (region)
        drop_region(region);
    return create_region(request);
}

/* Finds or adds column number `number` of a program. */
static struct column *column_of(struct region *region, const struct program *program,
                                uint32_t number)
{
    struct column_key key = {};
    const uint8_t *missing = (const uint8_t *)program->code;

    if (number > 0) {
        const struct ps_instruction *load = &program->loads[number - 1];
        const struct ps_attribute *attribute = &PS_ATTRIBUTES(program->code)[load->imm];

        key = (struct column_key){(uint32_t)load->imm + 1, load->count, attribute->length,
                                  attribute->missing_bytes};
        missing += attribute->missing_offset;
    }

    struct column *column = LIST_FIRST(&region->columns);
    while (column && (memcmp(&column->key, &key, sizeof(key)) != 0 ||
                      memcmp(column->missing, missing, key.missing_bytes) != 0))
        column = LIST_NEXT(column, sibling);
    if (!column) {
        column = host_allocate(column_bytes(region));
        column->region = region;
        column->key = key;
        column->total = (struct ps_cache_entry){.tablespace = region->key.file.tablespace,
                                                .database = region->key.file.database,
                                                .number = region->key.file.number,
                                                .attribute = (uint16_t)key.attribute,
                                                .device = (uint16_t)region->device};
        column->missing = memcpy(host_allocate(key.missing_bytes + 1), missing, key.missing_bytes);
        LIST_INSERT_HEAD(&region->columns, column, sibling);
        cache.directory_bytes += column_bytes(region) + key.missing_bytes;
    }
    return column;
}

static void touch(struct column *column, uint64_t now)
{
    column->used_ns = now;
    if (column->total.bytes > 0) {
        TAILQ_REMOVE(&cache.on[column->region->device].columns, column, recency);
        TAILQ_INSERT_TAIL(&cache.on[column->region->device].columns, column, recency);
    }
}

static void empty_piece(struct region *region, uint32_t index)
{
    for (struct column *column = LIST_FIRST(&region->columns); column;
         column = LIST_NEXT(column, sibling))
        set_entry(column, index, (struct entry){.stored_ns = 0});
}

/* What was built from other blocks of the piece is of no further use. */
static void set_mask(struct region *region, uint32_t index, const struct ps_block_mask *mask)
{
    if (memcmp(&region->pieces[index].mask, mask, sizeof(*mask)) == 0)
        return;
    empty_piece(region, index);
    region->pieces[index].mask = *mask;
    region->pieces[index].blocks = ps_mask_count(mask);
}

static struct column *victim_for(unsigned device, const struct piece *piece)
{
    struct column *oldest = TAILQ_FIRST(&cache.on[device].columns);

    return oldest && oldest->used_ns < piece->previous_use_ns ? oldest : NULL;
}

/* The margin is for the heap's rounding and holes: to encode and find no room is wasted work. */
static bool entry_is_wanted(const struct region *region, uint32_t index, const struct entry *entry)
{
    uint64_t budget = cache.on[region->device].budget;

    return !entry->stored_ns ||
           (!entry->values.data && entry->bytes > 0 &&
            (cache.on[region->device].resident_bytes + entry->bytes <= budget - budget / 16 ||
             victim_for(region->device, &region->pieces[index])));
}

/* One lookup's view of its region. */
struct visit {
    struct task *task;
    struct region *region;
    struct column *columns[CACHE_COLUMNS];
    uint32_t column_count;
};

static const struct entry *confirmed_entry(const struct visit *visit, uint32_t column,
                                           uint32_t index)
{
    const struct entry *entry = &visit->columns[column]->entries[index];

    return entry->stored_ns && entry->stored_ns < visit->task->request.cache.map_read_ns ? entry
                                                                                         : NULL;
}

static bool zone_excludes(const struct zone *zone, const struct range *range)
{
    if (!zone->is_bounded || (zone->has_nulls && range->keeps_nulls))
        return false;
    return zone->least > zone->greatest ||
           (zone->scale == range->scale &&
            (zone->greatest < range->low || zone->least > range->high));
}

static enum ps_piece_outcome judge_piece(const struct visit *visit, uint32_t index)
{
    const struct program *program = visit->task->program;
    bool complete = true;
    bool wanted = false;

    for (uint32_t i = 0; i < program->range_count; i++) {
        const struct entry *entry = confirmed_entry(visit, program->ranges[i].load + 1, index);

        if (entry && zone_excludes(&entry->zone, &program->ranges[i]))
            return PS_PIECE_SKIPPED;
    }
    for (uint32_t i = 0; i < visit->column_count; i++) {
        const struct entry *entry = confirmed_entry(visit, i, index);

        complete &= entry && entry->values.data;
        wanted |= entry_is_wanted(visit->region, index, &visit->columns[i]->entries[index]);
    }
    return complete ? PS_PIECE_CACHED : wanted ? PS_PIECE_WANTED : PS_PIECE_MISSED;
}

static void list_columns(const struct visit *visit, uint32_t index, struct cached_piece *piece)
{
    struct cached_column *columns = (struct cached_column *)(piece + 1);

    for (uint32_t i = 0; i < visit->column_count; i++)
        *(i == 0 ? &piece->items : &columns[i - 1]) = visit->columns[i]->entries[index].values;
}

uint32_t cache_look_up(struct task *task, uint8_t *pieces)
{
    const struct ps_request *request = &task->request;
    struct ps_lookup *lookup = &task_slot(task)->lookup;
    struct visit visit = {.task = task, .column_count = task->program->load_count + 1};
    uint32_t end = request->first_block + request->page_count;
    uint32_t hits = 0;
    uint64_t now = host_now_ns();

    if (visit.column_count > CACHE_COLUMNS) {
        memset(lookup->outcomes, PS_PIECE_MISSED, sizeof(lookup->outcomes));
        return 0;
    }
    host_lock_alertly(&cache.lock);
    visit.region = use_region(request);
    for (uint32_t i = 0; i < visit.column_count; i++)
        touch(visit.columns[i] = column_of(visit.region, task->program, i), now);

    for (uint32_t block = request->first_block, number = 0; block < end; number++) {
        uint32_t index = piece_index(request, block);
        struct piece *piece = &visit.region->pieces[index];
        struct ps_block_mask mask = lookup->all_visible[number];
        enum ps_piece_outcome outcome = PS_PIECE_MISSED;

        if (!ps_mask_is_empty(&mask)) {
            set_mask(visit.region, index, &mask);
            piece->previous_use_ns = piece->used_ns;
            piece->used_ns = now;
            outcome = judge_piece(&visit, index);
        }
        if (outcome == PS_PIECE_CACHED) {
            struct cached_piece *hit =
                (struct cached_piece *)(pieces +
                                        hits++ * CACHED_PIECE_BYTES(visit.column_count - 1));

            hit->first_block = block;
            hit->number = number;
            list_columns(&visit, index, hit);
        }
        lookup->outcomes[number] = (uint8_t)outcome;
        lookup->tuples[number] = piece->rows;
        block += ps_blocks_left_in_piece(block, request->cache.piece_blocks, end);
    }
    for (uint32_t i = 0; hits > 0 && i < visit.column_count; i++)
        task->leases[task->lease_count++] = lease_take(&visit.columns[i]->lease);
    pthread_mutex_unlock(&cache.lock);
    return hits;
}

/* The region of a chunk's piece, if a lookup has prepared it for just these blocks. */
static struct region *region_to_fill(const struct ps_request *request, uint32_t *index)
{
    struct region *region = find_region(request);

    *index = piece_index(request, request->first_block);
    return region_serves(region, request) &&
                   memcmp(&region->pieces[*index].mask, &request->to_cache,
                          sizeof(request->to_cache)) == 0
               ? region
               : NULL;
}

uint32_t cache_columns_wanted(const struct task *task, uint32_t *columns)
{
    uint32_t count = 0;
    uint32_t index;

    pthread_mutex_lock(&cache.lock);

    struct region *region = region_to_fill(&task->request, &index);
    for (uint32_t i = 0;
         region && task->program->load_count < CACHE_COLUMNS && i <= task->program->load_count; i++)
        if (entry_is_wanted(region, index, &column_of(region, task->program, i)->entries[index]))
            columns[count++] = i;
    pthread_mutex_unlock(&cache.lock);
    return count;
}

static bool evict_for(const struct ps_request *request)
{
    uint32_t index;

    pthread_mutex_lock(&cache.lock);

    struct region *region = region_to_fill(request, &index);
    struct column *victim = region ? victim_for(region->device, &region->pieces[index]) : NULL;
    if (victim)
        evict_values(victim);
    pthread_mutex_unlock(&cache.lock);
    return victim != NULL;
}

uint8_t *cache_reserve(const struct task *task, size_t bytes)
{
    uint8_t *memory;

    while (!(memory = heap_allocate(cache.on[task->request.device].heap, bytes)))
        if (!evict_for(&task->request))
            return NULL;
    return memory;
}

void cache_store(const struct task *task, uint32_t column_number, uint32_t rows,
                 const struct encoding *encoding)
{
    uint32_t index;

    pthread_mutex_lock(&cache.lock);

    struct region *region = region_to_fill(&task->request, &index);
    if (region) {
        struct column *column = column_of(region, task->program, column_number);
        uint64_t now = host_now_ns();

        /* Damage to a file moves no LSN, and a kernel takes all columns to be of one length. */
        if (rows != region->pieces[index].rows)
            empty_piece(region, index);
        region->pieces[index].rows = rows;
        set_entry(column, index,
                  (struct entry){now, encoding->zone, (uint32_t)encoding->bytes, encoding->column});
        touch(column, now);
    } else if (encoding->column.data) {
        heap_free(cache.on[task->request.device].heap, (uint8_t *)encoding->column.data,
                  encoding->bytes);
    }
    pthread_mutex_unlock(&cache.lock);
}
