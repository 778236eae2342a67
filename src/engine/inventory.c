#include "engine/inventory.h"

#include <sys/stat.h>

#include "engine/directory.h"

/* Drops the regions of one file, or with NULL of those that are gone or empty. */
static void drop_files(const struct ps_file *file)
{
    pthread_mutex_lock(&cache.lock);
    for (struct region *region = TAILQ_FIRST(&cache.regions), *next; region; region = next) {
        struct stat status;

        next = TAILQ_NEXT(region, recency);
        if (file ? same_file(file, &region->key.file)
                 : stat(region->key.file.path, &status) < 0 || status.st_size == 0)
            drop_region(region);
    }
    pthread_mutex_unlock(&cache.lock);
}

void inventory_sweep(void)
{
    drop_files(NULL);
}

/* An entry for each column of each region. */
static void list_entries(struct task *task)
{
    const struct ps_file *file = &task->request.cache.file;
    uint32_t to_skip = task->request.first_block;

    pthread_mutex_lock(&cache.lock);
    for (uint32_t bucket = 0; bucket < REGION_BUCKETS; bucket++)
        for (struct region *region = LIST_FIRST(&cache.buckets[bucket]); region;
             region = LIST_NEXT(region, neighbour))
            for (struct column *column = LIST_FIRST(&region->columns);
                 column && (!file->number || same_file(file, &region->key.file));
                 column = LIST_NEXT(column, sibling)) {
                if (to_skip > 0)
                    to_skip--;
                else if (task->reply.entries < PS_CACHE_ENTRIES_AT_ONCE)
                    task_slot(task)->entries[task->reply.entries++] = column->total;
            }
    pthread_mutex_unlock(&cache.lock);
}

static void list_column_zones(struct task *task, const struct column *column)
{
    const struct ps_request *request = &task->request;
    const struct region *region = column->region;
    uint32_t piece_blocks = region->key.piece_blocks;
    uint64_t first_piece = (uint64_t)region->number * PS_REGION_BLOCKS / piece_blocks;

    for (uint32_t i = 0; i < region->piece_count && task->reply.entries < PS_ZONES_AT_ONCE; i++) {
        const struct zone *zone = &column->entries[i].zone;

        if ((first_piece + i) * piece_blocks - request->first_block < request->page_count &&
            zone->is_bounded && zone->least <= zone->greatest)
            task_slot(task)->zones[task->reply.entries++] = (struct ps_zone){
                zone->least, zone->greatest, zone->has_nulls ? 0 : region->pieces[i].rows};
    }
}

static void list_zones(struct task *task)
{
    struct ps_request probe = task->request;
    uint64_t end = (uint64_t)probe.first_block + probe.page_count;

    pthread_mutex_lock(&cache.lock);
    for (uint64_t block = probe.first_block / PS_REGION_BLOCKS * (uint64_t)PS_REGION_BLOCKS;
         block < end && block <= UINT32_MAX; block += PS_REGION_BLOCKS) {
        probe.first_block = (uint32_t)block;

        const struct region *region = find_region(&probe);
        const struct column *column = region ? LIST_FIRST(&region->columns) : NULL;

        while (column && (column->key.attribute != probe.zones.attribute ||
                          column->key.value_class != probe.zones.value_class))
            column = LIST_NEXT(column, sibling);
        if (column)
            list_column_zones(task, column);
    }
    pthread_mutex_unlock(&cache.lock);
}

void inventory_serve(struct task *task)
{
    if (task->request.type == PS_REQUEST_EVICT) {
        drop_files(&task->request.cache.file);
    } else if (task->request.type == PS_REQUEST_ZONES) {
        list_zones(task);
    } else {
        if (!task->request.cache.file.number)
            inventory_sweep();
        list_entries(task);
    }
}
