/* Reads from drives: to RAM with O_DIRECT, and to a device's memory through the kernel module. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/source.h"
#include "engine/host.h"
#include "storage/p2p.h"
#include "storage/pci_path.h"
#include "storage/reader.h"

#define WAIT_NS 500000000
#define MAX_DESCRIPTORS (TRANSFER_MAX_SLOTS / PENSTOCK_MAX_READS)
#define PROOF_ATTEMPTS 3

struct ram_transfer {
    struct transfer transfer;
    struct source *source;
    struct storage_reader reader;
    char *memory;
    uint32_t request_bytes;
    char tags[TRANSFER_MAX_SLOTS];
};

static void start_to_ram(struct transfer *transfer, const struct measure_sample *point,
                         unsigned slot)
{
    struct ram_transfer *ram = (struct ram_transfer *)transfer;
    struct source_piece piece =
        source_next(ram->source, &point->series.volume.drives, point->request_bytes);
    int error = storage_reader_start(&ram->reader, piece.file,
                                     ram->memory + transfer_offset(slot, point->request_bytes),
                                     piece.bytes, piece.offset, &ram->tags[slot]);

    if (error)
        errx(EXIT_USAGE, "cannot start a read: %s", strerror(-error));
    ram->request_bytes = point->request_bytes;
}

static unsigned finish_to_ram(struct transfer *transfer)
{
    struct ram_transfer *ram = (struct ram_transfer *)transfer;
    size_t bytes;
    char *tag;

    while (!(tag = storage_reader_finish(&ram->reader, WAIT_NS, &bytes)))
        continue;
    if (bytes != ram->request_bytes)
        errx(EXIT_USAGE, "a read from %s failed, or its file shrank; see the kernel's log",
             ram->source->volume.name);
    return tag - ram->tags;
}

struct transfer *transfer_open_reads(struct source *source, struct phrase *problem)
{
    struct ram_transfer *ram = host_allocate(sizeof(*ram));
    const struct pcie_set *drives = &source->volume.drives;

    storage_reader_init(&ram->reader, TRANSFER_MAX_SLOTS);

    const char *call = storage_reader_obstacle(&ram->reader, source->files.pieces[0].file);
    if (call) {
        *problem = phrase_of("%s failed: %s", call, strerror(errno));
        free(ram);
        return NULL;
    }
    ram->transfer = (struct transfer){start_to_ram, finish_to_ram};
    ram->source = source;
    ram->memory =
        transfer_allocate(TRANSFER_BUFFER_BYTES, drives->count ? drives->at[0]->numa_node : -1);
    return &ram->transfer;
}

/* The module limits the reads of one descriptor, so deep queues take several. */
struct peer_transfer {
    struct transfer transfer;
    struct source *source;
    struct transfer_target target;
    unsigned count, next;
    struct pollfd descriptors[MAX_DESCRIPTORS];
    int buffers[MAX_DESCRIPTORS];
    uint32_t request_bytes;
};

static int submit(struct peer_transfer *peer, struct source_piece piece, unsigned slot)
{
    unsigned which = slot / PENSTOCK_MAX_READS;

    for (; peer->count <= which; peer->count++) {
        int module = storage_p2p_open();
        int buffer = module < 0 ? module : storage_p2p_add_buffer(module, peer->target.dmabuf);

        if (buffer < 0)
            return buffer;
        peer->descriptors[peer->count] = (struct pollfd){.fd = module, .events = POLLIN};
        peer->buffers[peer->count] = buffer;
    }
    peer->request_bytes = piece.bytes;
    return storage_p2p_start(peer->descriptors[which].fd,
                             &(struct penstock_read){
                                 .tag = slot,
                                 .file_offset = piece.offset,
                                 .buffer_offset = transfer_offset(slot, piece.bytes),
                                 .length = piece.bytes,
                                 .buffer = peer->buffers[which],
                                 .fd = storage_file_direct_fd(piece.file),
                             });
}

/* Returns a slot or -errno. Blocks that were left out would count as read, so they are an error. */
static int collect(struct peer_transfer *peer)
{
    struct penstock_completion done;
    int error = -EAGAIN;

    for (unsigned tried = 1; error == -EAGAIN; tried++) {
        peer->next = (peer->next + 1) % peer->count;
        error = storage_p2p_finish(peer->descriptors[peer->next].fd, &done, false);
        if (error == -EAGAIN && tried % peer->count == 0)
            poll(peer->descriptors, peer->count, -1);
    }
    if (error || done.status)
        return error ? error : done.status;
    return storage_p2p_declined(&done, 0, peer->request_bytes) ? -EOPNOTSUPP : (int)done.tag;
}

static unsigned must(int result)
{
    if (result < 0)
        errx(EXIT_USAGE, "a peer-to-peer read failed: %s", storage_p2p_explain(result));
    return result;
}

static void start_to_peer(struct transfer *transfer, const struct measure_sample *point,
                          unsigned slot)
{
    struct peer_transfer *peer = (struct peer_transfer *)transfer;

    must(submit(peer, source_next(peer->source, &point->series.volume.drives, point->request_bytes),
                slot));
}

static unsigned finish_to_peer(struct transfer *transfer)
{
    return must(collect((struct peer_transfer *)transfer));
}

/*
 * A chipset can drop peer writes without any error, and at a fine rate. A page of a live table can
 * change between two reads of it, so one mismatch proves nothing.
 */
static struct phrase prove(struct peer_transfer *peer, const struct pcie_set *drives)
{
    uint8_t expected[TRANSFER_ALIGNMENT], found[TRANSFER_ALIGNMENT];

    for (int attempt = 0; attempt < PROOF_ATTEMPTS; attempt++) {
        struct source_piece piece = source_next(peer->source, drives, sizeof(expected));

        if (storage_file_read(piece.file, expected, piece.bytes, piece.offset) != piece.bytes)
            return phrase_of("an ordinary read of the same data failed");
        for (size_t i = 0; i < sizeof(found); i++)
            found[i] = ~expected[i];
        peer->target.copy(peer->target.owner, found, sizeof(found), true);

        int error = submit(peer, piece, 0);
        if (!error)
            error = collect(peer);
        if (error)
            return phrase_of("%s", storage_p2p_explain(error));
        peer->target.copy(peer->target.owner, found, sizeof(found), false);
        if (memcmp(found, expected, sizeof(found)) == 0)
            return (struct phrase){""};
    }
    return phrase_of("the data from %s does not arrive", pcie_names(drives).text);
}

struct transfer *transfer_open_peer(struct source *source, const struct transfer_target *target,
                                    struct phrase *problem)
{
    struct peer_transfer *peer = host_allocate(sizeof(*peer));
    const struct pcie_set *drives = &source->volume.drives;

    peer->transfer = (struct transfer){start_to_peer, finish_to_peer};
    peer->source = source;
    peer->target = *target;
    *problem = source->piece_bytes ? (struct phrase){""} : prove(peer, drives);
    for (unsigned i = 0; source->piece_bytes && i < drives->count && !problem->text[0]; i++)
        *problem = prove(peer, &(struct pcie_set){1, {drives->at[i]}});
    if (!problem->text[0])
        return &peer->transfer;
    free(peer);
    return NULL;
}

static void copy_mapped(void *mapped, void *host, size_t bytes, bool inwards)
{
    memcpy(inwards ? mapped : host, inwards ? host : mapped, bytes);
}

struct phrase transfer_export_heap(const char *heap, struct transfer_target *target)
{
    uint8_t *memory = NULL;
    int dmabuf = storage_dma_heap_allocate(heap, TRANSFER_BUFFER_BYTES, &memory);

    *target = (struct transfer_target){dmabuf, memory, copy_mapped};
    return phrase_of("%s", dmabuf < 0 ? strerror(-dmabuf) : "");
}
