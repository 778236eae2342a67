/*
 * The data that a measurement reads: the largest files under a path, opened read-only, and which
 * of their bytes are on which drive. Reading files needs no privileges, and unlike a raw drive has
 * no unwritten blocks, which a drive answers at once.
 */
#ifndef PENSTOCK_CLI_SOURCE_H
#define PENSTOCK_CLI_SOURCE_H

#include "cli/transfer.h"
#include "storage/file.h"
#include "storage/volume.h"

#define SOURCE_MAX_FILES 16
#define SOURCE_MIN_BYTES (1 << 20)
#define SOURCE_TOO_SMALL "there is no readable file with at least 1 MiB of written data"

struct source_piece {
    struct storage_file *file;
    uint64_t offset, bytes;
};

/* Pieces to read round and round. */
struct source_track {
    struct source_piece *pieces;
    unsigned count, current;
    uint64_t done, longest; /* bytes: of the current piece, and in any one */
};

struct source {
    struct pcie_volume volume;
    struct storage_volume layout; /* has a problem unless it suits peer-to-peer reads */
    struct source_track files;    /* a piece for each */
    struct source_track drives[PCIE_SET_CAPACITY];
    uint32_t piece_bytes; /* the largest request for one of several drives; 0 if there is none */
    unsigned turn;
};

struct source *source_open(const struct pcie_topology *topology, const char *path);

/* The next bytes to read from all or some of the volume's drives, which take turns. */
struct source_piece source_next(struct source *source, const struct pcie_set *drives,
                                uint32_t bytes);

#endif
