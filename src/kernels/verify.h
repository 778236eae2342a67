/* Whether a page may be scanned at all. */
#ifndef PENSTOCK_KERNELS_VERIFY_H
#define PENSTOCK_KERNELS_VERIFY_H

#include "kernels/job.h"
#include "kernels/page.h"

/* A copy from shared buffers has no current checksum. */
PS_FN bool page_needs_checksum(const struct scan_job *job, uint32_t index)
{
    return job->verify_checksums && job->sources[index] == PS_SOURCE_FILE;
}

/* `checksum_parts` matters only where page_needs_checksum(). */
PS_FN bool page_is_usable(const struct scan_job *job, uint32_t index, const uint8_t *page,
                          uint32_t checksum_parts)
{
    if (job->sources[index] > PS_SOURCE_COPIED || !page_header_is_sane(page))
        return false;
    if (page_needs_checksum(job, index) &&
        page_header(page)->checksum != checksum_finish(checksum_parts, job->first_block + index))
        return false;
    /* The page's own flag, as a stock scan uses: the visibility map may be damaged. */
    return job->sources[index] == PS_SOURCE_COPIED || (page_header(page)->flags & PAGE_ALL_VISIBLE);
}

PS_FN struct ps_page_result page_rejected(void)
{
    struct ps_page_result rejected = {0, 0, 0, 0, PS_PAGE_REJECTED};
    return rejected;
}

#endif
