/*
 * Proving that a drive's writes reach a device. A driver will map its memory for a drive that the
 * PCIe fabric does not connect to it, and the drive reports success all the same. So until every
 * member of a volume has delivered what an ordinary read gives, each read is compared with one.
 * Verdicts are shared by all threads, and last until the volume is registered again.
 */
#ifndef PENSTOCK_ENGINE_PROOF_H
#define PENSTOCK_ENGINE_PROOF_H

#include "engine/peer_memory.h"
#include "storage/file.h"
#include "storage/p2p.h"

/* A peer-to-peer read of some of a chunk's pages. */
struct peer_read {
    const struct peer_memory *memory;
    struct storage_file *file;
    uint64_t file_offset;
    size_t first_byte; /* within the chunk */
    size_t bytes;
    bool on_trial; /* the host's buffer holds what should arrive */
};

/* Whether a registered volume has failed with a device. If so, the reason is put in `problem`. */
bool proof_failed(dev_t volume, const struct penstock_status *status, unsigned device,
                  char problem[PS_TEXT_BYTES]);

/* Call before starting a read, */
void proof_prepare(struct peer_read *read);

/* and this when it is complete. It says whether the units that were not declined can be used. */
bool proof_accepts(const struct peer_read *read, const struct penstock_completion *completion);

#endif
