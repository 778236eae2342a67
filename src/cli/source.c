#include "cli/source.h"

#include <err.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "engine/host.h"
#include "storage/extents.h"

/* With chunks of 64 KiB this is still 4 GiB a drive, beyond any drive's cache. */
#define MAX_PIECES 65536

static void add_piece(struct source_track *track, struct storage_file *file, uint64_t offset,
                      uint64_t end)
{
    offset = roundup(offset, TRANSFER_ALIGNMENT);
    end -= end % TRANSFER_ALIGNMENT;
    if (end <= offset || track->count == MAX_PIECES)
        return;
    if (!track->pieces)
        track->pieces = host_allocate(MAX_PIECES * sizeof(*track->pieces));
    track->pieces[track->count++] = (struct source_piece){file, offset, end - offset};
    track->longest = MAX(track->longest, end - offset);
}

struct candidate {
    int fd;
    off_t bytes;
};

/* Keeps `largest` in descending order. Only what precedes a file's first hole counts. */
static void consider(struct candidate *largest, const char *path)
{
    struct candidate file = {open(path, O_RDONLY | O_CLOEXEC), 0};

    if (file.fd < 0)
        return;
    file.bytes = lseek(file.fd, 0, SEEK_HOLE);
    for (unsigned i = 0; i < SOURCE_MAX_FILES && file.bytes >= SOURCE_MIN_BYTES; i++) {
        if (file.bytes > largest[i].bytes) {
            struct candidate displaced = largest[i];

            largest[i] = file;
            file = displaced;
        }
    }
    if (file.fd >= 0)
        close(file.fd);
}

static void find_files(struct source *source, const char *path, dev_t device)
{
    struct candidate largest[SOURCE_MAX_FILES];
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_XDEV | FTS_NOCHDIR, NULL);

    if (!walk)
        err(EXIT_USAGE, "cannot read \"%s\"", path);
    for (unsigned i = 0; i < SOURCE_MAX_FILES; i++)
        largest[i] = (struct candidate){.fd = -1};
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F && entry->fts_statp->st_dev == device &&
            entry->fts_statp->st_size >= SOURCE_MIN_BYTES)
            consider(largest, entry->fts_path);
    fts_close(walk);
    for (unsigned i = 0; i < SOURCE_MAX_FILES && largest[i].bytes; i++) {
        struct storage_file *file = storage_file_open(largest[i].fd);

        if (!file)
            err(EXIT_USAGE, "cannot read \"%s\"", path);
        add_piece(&source->files, file, 0, largest[i].bytes);
    }
}

static struct source_track *track_of(struct source *source, const struct pcie_device *drive)
{
    for (unsigned i = 0; i < source->volume.drives.count; i++)
        if (source->volume.drives.at[i] == drive)
            return &source->drives[i];
    return NULL;
}

static void map_file(struct source *source, const struct pcie_topology *topology,
                     struct storage_file *file)
{
    struct source_track *tracks[PENSTOCK_MAX_MEMBERS];
    struct storage_map map;
    struct storage_run run;

    for (unsigned i = 0; i < source->layout.geometry.member_count; i++)
        tracks[i] =
            track_of(source, pcie_find(topology, source->layout.drives[i].identity.pci_address));
    if (storage_map_begin(&map, &source->layout, storage_file_direct_fd(file), 0) != 0)
        return;
    while (storage_map_next(&map, &run) == 1)
        if (run.drive && tracks[run.drive - source->layout.drives])
            add_piece(tracks[run.drive - source->layout.drives], file, run.offset,
                      run.offset + run.bytes);
}

struct source *source_open(const struct pcie_topology *topology, const char *path)
{
    struct source *source = host_allocate(sizeof(*source));
    struct stat status;

    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        err(EXIT_USAGE, "cannot read \"%s\"", path);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        errx(EXIT_USAGE, "\"%s\" is neither a file nor a directory", path);
    source->volume = pcie_volume_of(topology, status.st_dev);
    find_files(source, path, status.st_dev);
    if (!storage_volume_of_path(&source->layout, path) || source->volume.drives.count < 2)
        return source;

    for (unsigned i = 0; i < source->files.count; i++)
        map_file(source, topology, source->files.pieces[i].file);
    source->piece_bytes = TRANSFER_BUFFER_BYTES;
    for (unsigned i = 0; i < source->volume.drives.count; i++)
        source->piece_bytes = MIN(source->piece_bytes, source->drives[i].longest);
    return source;
}

struct source_piece source_next(struct source *source, const struct pcie_set *drives,
                                uint32_t bytes)
{
    struct source_track *track = drives->count == source->volume.drives.count
                                     ? &source->files
                                     : track_of(source, drives->at[source->turn++ % drives->count]);

    if (bytes > track->longest)
        errx(EXIT_USAGE, "no file is large enough for requests of %s", phrase_size(bytes).text);

    /* A request that straddled two chunks only because a smaller one came before would be slower.
     */
    track->done = roundup(track->done, bytes);
    while (track->done + bytes > track->pieces[track->current].bytes) {
        track->current = (track->current + 1) % track->count;
        track->done = 0;
    }

    struct source_piece piece = track->pieces[track->current];
    piece.offset += track->done;
    piece.bytes = bytes;
    track->done += bytes;
    return piece;
}
