/* What the engine hands a kernel, and the kernels' entry points. */
#ifndef PENSTOCK_KERNELS_JOB_H
#define PENSTOCK_KERNELS_JOB_H

#include "protocol/message.h"

/* One of protocol/table.h's tables. The addresses are the device's. */
struct table {
    struct ps_table_counters *counters;
    uint32_t *buckets; /* record numbers: chains for a join, open addressing for groups */
    uint8_t *records;
    uint8_t *strings;
    uint64_t *leftovers;
    uint32_t bucket_mask;
    uint32_t record_bytes;
    struct ps_table_shape shape;
};

/* See key_bitmap.h. */
#define HAS_KEY_BITMAP(shape) ((shape)->key_count == 1 && !(shape)->is_grouped)

struct scan_job {
    uint32_t first_block;
    uint32_t page_count;
    uint32_t verify_checksums;
    uint32_t row_bytes; /* taken so far from the result; starts at zero */
    uint8_t sources[PS_CHUNK_PAGES];

    uint32_t piece_count;
    uint32_t column_count;     /* of each cached piece */
    uint32_t blocks_per_piece; /* of a GPU's threads: a power of two that leaves each warp a page */
    uint32_t first_record;     /* to index, in the sink */
    uint32_t record_count;

    struct table sink;
    struct table joins[PS_MAX_JOINS];
};

/*
 * A column of a cached piece. A row's number is `base` plus `width` bytes of `data`. For a string
 * that number indexes `offsets`, and with no width the row itself does.
 */
struct cached_column {
    const uint8_t *data;
    int64_t base;
    /* These three are offsets from `data`, or 0. */
    uint32_t states; /* a byte for each row: its state, and from bit 2 up its scale */
    uint32_t offsets;
    uint32_t strings;
    uint8_t width;
    uint8_t scale; /* of all rows, if there are no states */
};

/* Followed by the program's columns, by their instructions' `slot`. */
struct cached_piece {
    uint32_t first_block;
    uint32_t number; /* within the lookup */
    /* Each row's offset number; its `offsets` are each page's first row, and the row count. */
    struct cached_column items;
};

#define CACHED_PIECE_BYTES(column_count) \
    (sizeof(struct cached_piece) + (column_count) * sizeof(struct cached_column))

/* What a GPU leaves in place of result rows, when the job has a sink or is a lookup. */
struct job_output {
    uint32_t sink_failed;
    uint16_t pages[PS_LOOKUP_PIECES][PS_CHUNK_PAGES];
};

#define JOB_OUTPUT(result) ((struct job_output *)(result)->rows)

/*
 * The GPU's kernels all take
 *
 *     (const struct ps_program *, struct scan_job *, const uint8_t *input, uint8_t *scratch_rows,
 *      struct ps_result *in_host_memory)
 */
enum gpu_kernel {
    GPU_SCAN_PAGES,    /* a warp for each page of the input */
    GPU_SCAN_PIECES,   /* some blocks for each cached_piece of the input */
    GPU_INDEX_RECORDS, /* a thread for each record */
    GPU_KERNEL_COUNT,
};

#define GPU_KERNEL_NAMES {"scan_pages", "scan_pieces", "index_records"}
#define GPU_WARP 32
#define GPU_WARPS_PER_BLOCK 8
#define GPU_BLOCK_THREADS (GPU_WARP * GPU_WARPS_PER_BLOCK)

/* A CPU thread's working memory, zeroed at first. */
struct cpu_scratch;
extern const size_t cpu_scratch_bytes;

/* Scans `count` of the job's pages. `pages` holds just those, from page `first` on. */
void cpu_scan_pages(struct cpu_scratch *scratch, const struct ps_program *program,
                    struct scan_job *job, const uint8_t *pages, uint32_t first, uint32_t count,
                    struct ps_result *result);

/* `pages` is the piece's entry in the lookup. */
void cpu_scan_piece(struct cpu_scratch *scratch, const struct ps_program *program,
                    const struct scan_job *job, const struct cached_piece *piece, uint16_t *pages);

/* Adds to the sink what the thread has kept. It may first scan more jobs for the same one. */
void cpu_finish(struct cpu_scratch *scratch, const struct ps_program *program,
                const struct scan_job *job);
bool cpu_finish_is_costly(const struct ps_program *program, const struct scan_job *job);

bool cpu_sink_has_failed(const struct ps_program *program, const struct scan_job *job);

void cpu_index_records(const struct scan_job *job);

/* Adds to the job's sink all of another table of its shape, which the same program has filled. */
bool cpu_can_merge(const struct ps_program *program);
void cpu_merge(struct cpu_scratch *scratch, const struct ps_program *program,
               const struct scan_job *job, const struct table *from);

#define MAX_PIECE_ROWS (PS_CHUNK_PAGES * 291)

/* A column of a piece, as its registers would hold it. */
struct decoded_column {
    struct ps_instruction load;
    int64_t bits[MAX_PIECE_ROWS];
    int32_t aux[MAX_PIECE_ROWS];
    uint8_t states[MAX_PIECE_ROWS];
};

#define DECODED_AT_ONCE 4

struct decoded_piece {
    uint32_t column_count;                  /* in, with each column's `load` */
    uint32_t page_rows[PS_CHUNK_PAGES + 1]; /* each page's first row, then the row count */
    int64_t items[MAX_PIECE_ROWS];
    struct decoded_column columns[DECODED_AT_ONCE];
};

/* Decodes, for the cache, the pages in a mask. A scan must have found them all usable. */
void cpu_decode_piece(struct cpu_scratch *scratch, const struct ps_program *program,
                      const uint8_t *pages, const struct ps_block_mask *mask,
                      struct decoded_piece *piece);

#endif
