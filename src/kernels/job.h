/* What the engine hands a kernel along with a chunk's pages, and the two kernels' entry points. */
#ifndef PENSTOCK_KERNELS_JOB_H
#define PENSTOCK_KERNELS_JOB_H

#include "protocol/message.h"

struct scan_job {
    uint32_t first_block;
    uint32_t page_count;
    uint32_t verify_checksums;
    uint32_t row_bytes; /* taken so far from the result; starts at zero */
    uint8_t sources[PS_CHUNK_PAGES];
};

/*
 * The GPU's entry point, launched with a warp for each page:
 *
 *     (const struct ps_program *, struct scan_job *, const uint8_t *pages,
 *      uint8_t *scratch_rows, struct ps_result *in_host_memory)
 */
enum gpu_kernel {
    GPU_SCAN_PAGES,
    GPU_KERNEL_COUNT,
};

#define GPU_KERNEL_NAMES \
    {                    \
        "scan_pages"     \
    }
#define GPU_WARP 32
#define GPU_WARPS_PER_BLOCK 8

/* A CPU thread's working memory. */
struct cpu_scratch;
extern const size_t cpu_scratch_bytes;

/* Scans `count` of the job's pages. `pages` holds just those, from page `first` on. */
void cpu_scan_pages(struct cpu_scratch *scratch, const struct ps_program *program,
                    struct scan_job *job, const uint8_t *pages, uint32_t first, uint32_t count,
                    struct ps_result *result);

#endif
