/* Copies between pinned memory and a GPU, each slot on a stream of its own. */
#include <err.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/transfer.h"
#include "engine/cuda.h"
#include "engine/host.h"
#include "storage/pci_path.h"

/* Each direction has its own half, so that both can run at once. */
#define MEMORY_BYTES (2 * (size_t)TRANSFER_BUFFER_BYTES)

struct gpu_transfer {
    struct transfer transfer;
    cuda_handle context;
    cuda_address device;
    char *host;
    unsigned stream_count, next;
    cuda_handle streams[TRANSFER_MAX_SLOTS];
    bool busy[TRANSFER_MAX_SLOTS];
};

static struct {
    const struct pcie_device *gpu;
    int device;
} found[PCIE_SET_CAPACITY];

#define TRY(function, ...)                                                        \
    do {                                                                          \
        int error = cuda.function(__VA_ARGS__);                                   \
        if (error)                                                                \
            return phrase_of("%s failed: %s", #function, cuda_error_text(error)); \
    } while (0)

static void must(int error)
{
    if (error)
        errx(EXIT_USAGE, "a copy between RAM and the GPU failed: %s", cuda_error_text(error));
}

struct phrase transfer_find_gpus(struct pcie_topology *topology, struct pcie_set *gpus)
{
    const char *missing = cuda_load();
    int count;

    if (missing)
        return phrase_of("there is no NVIDIA driver (%s)", missing);
    /* Streams that share a hardware queue would wait for each other. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    TRY(cuInit, 0);
    TRY(cuDeviceGetCount, &count);
    for (int i = 0; i < count && i < PCIE_SET_CAPACITY; i++) {
        char address[32];

        TRY(cuDeviceGet, &found[i].device, i);
        TRY(cuDeviceGetPCIBusId, address, sizeof(address), found[i].device);
        found[i].gpu = pcie_add_gpu(topology, address);
        if (found[i].gpu)
            pcie_set_add(gpus, found[i].gpu);
    }
    return phrase_of("%s", gpus->count ? "" : "CUDA reports no device");
}

static void start(struct transfer *transfer, const struct measure_sample *point, unsigned slot)
{
    struct gpu_transfer *gpu = (struct gpu_transfer *)transfer;
    enum measure_path path = point->series.path;
    bool outwards = path == MEASURE_BOTH_WAYS ? slot % 2 : path == MEASURE_GPU_TO_RAM;
    size_t at = transfer_offset(slot, point->request_bytes) + outwards * MEMORY_BYTES / 2;

    must(cuda.cuCtxSetCurrent(gpu->context));
    while (gpu->stream_count <= slot)
        must(cuda.cuStreamCreate(&gpu->streams[gpu->stream_count++], CUDA_STREAM_NON_BLOCKING));
    if (outwards)
        must(cuda.cuMemcpyDtoHAsync(gpu->host + at, gpu->device + at, point->request_bytes,
                                    gpu->streams[slot]));
    else
        must(cuda.cuMemcpyHtoDAsync(gpu->device + at, gpu->host + at, point->request_bytes,
                                    gpu->streams[slot]));
    gpu->busy[slot] = true;
}

/* It spins: sleeping on one stream would hold the faster direction to the pace of the slower. */
static unsigned finish(struct transfer *transfer)
{
    struct gpu_transfer *gpu = (struct gpu_transfer *)transfer;

    for (;;) {
        unsigned slot = gpu->next = (gpu->next + 1) % gpu->stream_count;
        int status = gpu->busy[slot] ? cuda.cuStreamQuery(gpu->streams[slot]) : CUDA_NOT_READY;

        if (status != CUDA_NOT_READY) {
            must(status);
            gpu->busy[slot] = false;
            return slot;
        }
    }
}

static struct phrase set_up(struct gpu_transfer *transfer, const struct pcie_device *gpu)
{
    unsigned i = 0;

    while (found[i].gpu != gpu)
        i++;
    TRY(cuCtxCreate, &transfer->context, 0, found[i].device);
    TRY(cuMemAlloc, &transfer->device, MEMORY_BYTES);
    transfer->host = transfer_allocate(MEMORY_BYTES, gpu->numa_node);
    TRY(cuMemHostRegister, transfer->host, MEMORY_BYTES, 0);
    return (struct phrase){""};
}

struct transfer *transfer_open_gpu(const struct pcie_device *gpu, struct phrase *problem)
{
    struct gpu_transfer *transfer = host_allocate(sizeof(*transfer));

    transfer->transfer = (struct transfer){start, finish};
    *problem = set_up(transfer, gpu);
    if (!problem->text[0])
        return &transfer->transfer;
    free(transfer);
    return NULL;
}

static void copy(void *owner, void *host, size_t bytes, bool inwards)
{
    struct gpu_transfer *gpu = owner;

    must(cuda.cuCtxSetCurrent(gpu->context));
    must(inwards ? cuda.cuMemcpyHtoDAsync(gpu->device, host, bytes, NULL)
                 : cuda.cuMemcpyDtoHAsync(host, gpu->device, bytes, NULL));
    must(cuda.cuStreamSynchronize(NULL));
}

struct phrase transfer_export_gpu(struct transfer *transfer, struct transfer_target *target)
{
    struct gpu_transfer *gpu = (struct gpu_transfer *)transfer;

    *target = (struct transfer_target){.owner = gpu, .copy = copy};
    TRY(cuCtxSetCurrent, gpu->context);
    TRY(cuMemGetHandleForAddressRange, &target->dmabuf, gpu->device, TRANSFER_BUFFER_BYTES,
        CUDA_HANDLE_DMA_BUF, 0);
    return (struct phrase){""};
}
