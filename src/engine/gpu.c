#include "engine/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "engine/cuda.h"
#include "engine/host.h"

/* A buffer's counterpart in device memory. */
struct device_buffer {
    struct buffer_input input;
    uint8_t scratch_rows[PS_CHUNK_BYTES];
    uint8_t program[PS_MAX_PROGRAM_BYTES + PS_READ_SLACK];
};

struct lane {
    cuda_handle stream;
    cuda_address memory; /* a struct device_buffer */
    cuda_address result; /* the host buffer's, as the GPU sees it */
    uint64_t program_id;
    int dmabuf;
};

static struct {
    cuda_handle context;
    cuda_handle kernels[GPU_KERNEL_COUNT];
    struct buffer *buffers;
    struct lane *lanes;
    unsigned lane_count;
    char export_problem[PS_TEXT_BYTES];
} gpu;

/* Empty when the build had no nvcc. */
extern const uint8_t gpu_image[], gpu_image_end[];

/* During start-up an error only leaves the GPU unused. */
#define TRY(function, ...)                                                             \
    do {                                                                               \
        int error = cuda.function(__VA_ARGS__);                                        \
        if (error) {                                                                   \
            snprintf(info->problem, sizeof(info->problem), "%s failed: %s", #function, \
                     cuda_error_text(error));                                          \
            return false;                                                              \
        }                                                                              \
    } while (0)

#define MUST(function, ...) require(#function, cuda.function(__VA_ARGS__))

static void require(const char *function, int error)
{
    if (error)
        host_fail("GPU fault: %s failed: %s", function, cuda_error_text(error));
}

static bool open_device(struct ps_device_info *info)
{
    static const char *const kernel_names[GPU_KERNEL_COUNT] = GPU_KERNEL_NAMES;
    cuda_handle module;
    size_t memory_total;
    int device;

    /* The default of 8 hardware queues would make unrelated streams wait for each other. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    TRY(cuInit, 0);
    TRY(cuDeviceGet, &device, 0);
    TRY(cuDeviceGetName, info->name, sizeof(info->name), device);
    TRY(cuDeviceTotalMem, &memory_total, device);
    info->memory_total = memory_total;
    TRY(cuCtxCreate, &gpu.context, CUDA_SLEEP_WHEN_WAITING, device);
    TRY(cuModuleLoadData, &module, gpu_image);
    for (int i = 0; i < GPU_KERNEL_COUNT; i++)
        TRY(cuModuleGetFunction, &gpu.kernels[i], module, kernel_names[i]);
    return true;
}

static bool open_lanes(unsigned count, struct ps_device_info *info)
{
    TRY(cuMemHostRegister, gpu.buffers, count * sizeof(*gpu.buffers), CUDA_REGISTER_MAPPED);
    for (unsigned i = 0; i < count; i++) {
        struct lane *lane = &gpu.lanes[i];

        TRY(cuStreamCreate, &lane->stream, CUDA_STREAM_NON_BLOCKING);
        TRY(cuMemAlloc, &lane->memory, sizeof(struct device_buffer));
        TRY(cuMemHostGetDevicePointer, &lane->result, &gpu.buffers[i].gpu_result, 0);
    }
    info->memory_used = count * sizeof(struct device_buffer);
    return true;
}

void gpu_start(struct buffer *buffers, unsigned count, struct ps_device_info *info)
{
    const char *missing = cuda_load();

    gpu.buffers = buffers;
    gpu.lane_count = count;
    gpu.lanes = host_allocate(count * sizeof(*gpu.lanes));
    if (missing)
        snprintf(info->problem, sizeof(info->problem), "no NVIDIA driver: %s", missing);
    else if (&gpu_image[0] == &gpu_image_end[0])
        snprintf(info->problem, sizeof(info->problem),
                 "no GPU kernels: nvcc was not found when pg_penstock was built");
    else if (!(open_device(info) && open_lanes(count, info)) && gpu.context)
        cuda.cuCtxDestroy(gpu.context);
}

static void attach_thread(void)
{
    static _Thread_local bool attached;

    if (!attached)
        MUST(cuCtxSetCurrent, gpu.context);
    attached = true;
}

static struct lane *lane_of(const struct buffer *buffer)
{
    attach_thread();
    return &gpu.lanes[buffer - gpu.buffers];
}

void gpu_launch(struct buffer *buffer, const struct program *program, enum gpu_kernel kernel,
                size_t input_bytes, unsigned blocks)
{
    struct lane *lane = lane_of(buffer);
    cuda_address code = lane->memory + offsetof(struct device_buffer, program);
    cuda_address job = lane->memory + offsetof(struct device_buffer, input.job);
    cuda_address pages = lane->memory + offsetof(struct device_buffer, input.pages);
    cuda_address scratch_rows = lane->memory + offsetof(struct device_buffer, scratch_rows);
    void *arguments[] = {&code, &job, &pages, &scratch_rows, &lane->result};

    if (program && lane->program_id != program->id) {
        MUST(cuMemcpyHtoDAsync, code, program->code, program->code->bytes, lane->stream);
        lane->program_id = program->id;
    }
    MUST(cuMemcpyHtoDAsync, job, &buffer->input, pages - job + input_bytes, lane->stream);
    MUST(cuLaunchKernel, gpu.kernels[kernel], blocks, 1, 1, GPU_WARPS_PER_BLOCK * GPU_WARP, 1, 1, 0,
         lane->stream, arguments, NULL);
}

bool gpu_finished(struct buffer *buffer, bool wait)
{
    cuda_handle stream = lane_of(buffer)->stream;
    int error = wait ? cuda.cuStreamSynchronize(stream) : cuda.cuStreamQuery(stream);

    if (error == CUDA_NOT_READY)
        return false;
    require("a kernel", error);
    return true;
}

uint8_t *gpu_allocate(size_t bytes)
{
    cuda_address memory;

    attach_thread();

    int error = cuda.cuMemAlloc(&memory, bytes);
    if (error == CUDA_OUT_OF_MEMORY)
        return NULL;
    require("cuMemAlloc", error);
    return (uint8_t *)memory;
}

void gpu_free(uint8_t *memory)
{
    attach_thread();
    MUST(cuMemFree, (cuda_address)memory);
}

void gpu_copy(struct buffer *buffer, void *to, const void *from, size_t bytes)
{
    MUST(cuMemcpyAsync, (cuda_address)to, (cuda_address)from, bytes, lane_of(buffer)->stream);
}

void gpu_zero(struct buffer *buffer, void *memory, size_t bytes)
{
    MUST(cuMemsetD8Async, (cuda_address)memory, 0, bytes, lane_of(buffer)->stream);
}

/* Only the input, since a card's window for peers (BAR1) can be as small as 256 MiB. */
static void export_lanes(void)
{
    const size_t largest_host_page = 64 << 10;
    const size_t bytes = roundup(sizeof(struct buffer_input), largest_host_page);

    attach_thread();
    for (unsigned i = 0; i < gpu.lane_count; i++) {
        int error = cuda.cuMemGetHandleForAddressRange(&gpu.lanes[i].dmabuf, gpu.lanes[i].memory,
                                                       bytes, CUDA_HANDLE_DMA_BUF, 0);

        if (error) {
            while (i > 0)
                close(gpu.lanes[--i].dmabuf);
            snprintf(gpu.export_problem, sizeof(gpu.export_problem),
                     "the GPU's driver exports no dma-bufs (%s)", cuda_error_text(error));
            host_log("there can be no peer-to-peer reads: %s", gpu.export_problem);
            return;
        }
    }
    host_log("exported %u GPU buffers of %zu kB as dma-bufs", gpu.lane_count, bytes >> 10);
}

const char *gpu_export(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, export_lanes);
    return gpu.export_problem[0] ? gpu.export_problem : NULL;
}

int gpu_exported_input(const struct buffer *buffer, uint8_t **input)
{
    _Static_assert(offsetof(struct device_buffer, input) == 0, "an export must be page-aligned");
    const struct lane *lane = lane_of(buffer);

    *input = (uint8_t *)lane->memory;
    return lane->dmabuf;
}
