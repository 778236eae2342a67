#include "engine/gpu.h"

#include <stdio.h>
#include <stdlib.h>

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
};

static struct {
    cuda_handle context;
    cuda_handle kernel;
    struct buffer *buffers;
    struct lane *lanes;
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
    TRY(cuModuleGetFunction, &gpu.kernel, module, GPU_SCAN_KERNEL);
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
    gpu.lanes = host_allocate(count * sizeof(*gpu.lanes));
    if (missing)
        snprintf(info->problem, sizeof(info->problem), "no NVIDIA driver: %s", missing);
    else if (&gpu_image[0] == &gpu_image_end[0])
        snprintf(info->problem, sizeof(info->problem),
                 "no GPU kernels: nvcc was not found when pg_penstock was built");
    else if (!(open_device(info) && open_lanes(count, info)) && gpu.context)
        cuda.cuCtxDestroy(gpu.context);
}

static struct lane *lane_of(const struct buffer *buffer)
{
    static _Thread_local bool attached;

    if (!attached)
        MUST(cuCtxSetCurrent, gpu.context);
    attached = true;
    return &gpu.lanes[buffer - gpu.buffers];
}

void gpu_launch(struct buffer *buffer, const struct program *program)
{
    struct lane *lane = lane_of(buffer);
    uint32_t page_count = buffer->input.job.page_count;
    cuda_address code = lane->memory + offsetof(struct device_buffer, program);
    cuda_address job = lane->memory + offsetof(struct device_buffer, input.job);
    cuda_address pages = lane->memory + offsetof(struct device_buffer, input.pages);
    cuda_address scratch_rows = lane->memory + offsetof(struct device_buffer, scratch_rows);
    void *arguments[] = {&code, &job, &pages, &scratch_rows, &lane->result};

    if (lane->program_id != program->id)
        MUST(cuMemcpyHtoDAsync, code, program->code, program->code->bytes, lane->stream);
    lane->program_id = program->id;
    MUST(cuMemcpyHtoDAsync, job, &buffer->input, pages - job + (size_t)page_count * PS_PAGE_BYTES,
         lane->stream);
    MUST(cuLaunchKernel, gpu.kernel, (page_count + GPU_PAGES_PER_BLOCK - 1) / GPU_PAGES_PER_BLOCK,
         1, 1, GPU_PAGES_PER_BLOCK * GPU_WARP, 1, 1, 0, lane->stream, arguments, NULL);
}

bool gpu_finished(struct buffer *buffer, bool wait)
{
    cuda_handle stream = lane_of(buffer)->stream;
    int error = wait ? cuda.cuStreamSynchronize(stream) : cuda.cuStreamQuery(stream);

    if (error == CUDA_NOT_READY)
        return false;
    require("the scan kernel", error);
    return true;
}
