#include "engine/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "engine/cuda.h"
#include "engine/gpu_image.h"
#include "engine/host.h"
#include "engine/pulse.h"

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

struct gpu {
    cuda_handle context;
    cuda_handle kernels[GPU_KERNEL_COUNT];
    struct buffer *buffers;
    struct lane *lanes;
    unsigned lane_count;
    atomic_bool export_was_tried;
    char export_problem[PS_TEXT_BYTES];
};

static struct gpu gpus[PS_MAX_DEVICES];

/* Whose context is current. Any thread may free any GPU's memory, so it can change. */
static thread_local const struct gpu *current;

/* A hang or a crash within one of these counts against the GPU. */
#define CALL(function, ...) (pulse_enter_driver(), leave_driver(cuda.function(__VA_ARGS__)))

static int leave_driver(int error)
{
    pulse_beat();
    return error;
}

/* During start-up an error only leaves the GPU unused. */
#define TRY(function, ...)                                                             \
    do {                                                                               \
        int error = CALL(function, __VA_ARGS__);                                       \
        if (error) {                                                                   \
            snprintf(info->problem, sizeof(info->problem), "%s failed: %s", #function, \
                     cuda_error_text(error));                                          \
            return false;                                                              \
        }                                                                              \
    } while (0)

#define MUST(function, ...) require(#function, CALL(function, __VA_ARGS__))

static void require(const char *function, int error)
{
    if (error)
        pulse_blame_gpu(function, cuda_error_text(error));
}

static bool start_driver(struct ps_device_info *info)
{
    const char *missing = cuda_load();

    if (missing)
        snprintf(info->problem, sizeof(info->problem), "no NVIDIA driver: %s", missing);
    else if (!gpu_image())
        snprintf(info->problem, sizeof(info->problem),
                 "no GPU kernels: nvcc was not found when pg_penstock was built");
    if (info->problem[0])
        return false;

    /* The default of 8 hardware queues would make unrelated streams wait for each other. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    TRY(cuInit, 0);
    return true;
}

bool gpu_find(int ordinal, char address[PS_ADDRESS_BYTES], struct ps_device_info *info)
{
    int count;
    int card;

    if (ordinal == 0 && !start_driver(info))
        return false;
    TRY(cuDeviceGetCount, &count);
    if (ordinal >= count)
        return false;
    TRY(cuDeviceGet, &card, ordinal);
    TRY(cuDeviceGetPCIBusId, address, PS_ADDRESS_BYTES, card);
    return true;
}

static bool open_context(struct gpu *gpu, int ordinal, struct ps_device_info *info)
{
    static const char *const kernel_names[GPU_KERNEL_COUNT] = GPU_KERNEL_NAMES;
    cuda_handle module;
    size_t memory_total;
    int card;

    TRY(cuDeviceGet, &card, ordinal);
    TRY(cuDeviceGetName, info->name, sizeof(info->name), card);
    TRY(cuDeviceTotalMem, &memory_total, card);
    info->memory_total = memory_total;
    TRY(cuCtxCreate, &gpu->context, CUDA_SLEEP_WHEN_WAITING, card);
    TRY(cuModuleLoadData, &module, gpu_image());
    for (int i = 0; i < GPU_KERNEL_COUNT; i++)
        TRY(cuModuleGetFunction, &gpu->kernels[i], module, kernel_names[i]);
    return true;
}

static bool open_lanes(struct gpu *gpu, struct ps_device_info *info)
{
    TRY(cuCtxSetCurrent, gpu->context);
    TRY(cuMemHostRegister, gpu->buffers, gpu->lane_count * sizeof(*gpu->buffers),
        CUDA_REGISTER_MAPPED);
    for (unsigned i = 0; i < gpu->lane_count; i++) {
        struct lane *lane = &gpu->lanes[i];

        TRY(cuStreamCreate, &lane->stream, CUDA_STREAM_NON_BLOCKING);
        TRY(cuMemAlloc, &lane->memory, sizeof(struct device_buffer));
        TRY(cuMemHostGetDevicePointer, &lane->result, &gpu->buffers[i].gpu_result, 0);
    }
    info->memory_used = gpu->lane_count * sizeof(struct device_buffer);
    return true;
}

static bool keep_if(bool works, const struct gpu *gpu)
{
    if (!works && gpu->context)
        CALL(cuCtxDestroy, gpu->context);
    return works;
}

bool gpu_open(unsigned device, int ordinal, struct ps_device_info *info)
{
    return keep_if(open_context(&gpus[device], ordinal, info), &gpus[device]);
}

bool gpu_adopt(unsigned device, struct buffer *buffers, unsigned count, struct ps_device_info *info)
{
    struct gpu *gpu = &gpus[device];

    pulse_choose_gpu(device);
    gpu->buffers = buffers;
    gpu->lane_count = count;
    gpu->lanes = host_allocate(count * sizeof(*gpu->lanes));
    return keep_if(open_lanes(gpu, info), gpu);
}

static void attach_thread(const struct gpu *gpu)
{
    if (current == gpu)
        return;
    pulse_choose_gpu((unsigned)(gpu - gpus));
    MUST(cuCtxSetCurrent, gpu->context);
    current = gpu;
}

/* It also makes the buffer's GPU the current one. */
static struct lane *lane_of(const struct buffer *buffer)
{
    const struct gpu *gpu = &gpus[PS_DEVICE_GPU];

    while ((uintptr_t)buffer - (uintptr_t)gpu->buffers >= gpu->lane_count * sizeof(*buffer))
        gpu++;
    attach_thread(gpu);
    return &gpu->lanes[buffer - gpu->buffers];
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
    MUST(cuLaunchKernel, current->kernels[kernel], blocks, 1, 1, GPU_WARPS_PER_BLOCK * GPU_WARP, 1,
         1, 0, lane->stream, arguments, NULL);
}

bool gpu_finished(struct buffer *buffer, bool wait)
{
    cuda_handle stream = lane_of(buffer)->stream;
    int error = wait ? CALL(cuStreamSynchronize, stream) : CALL(cuStreamQuery, stream);

    if (error == CUDA_NOT_READY)
        return false;
    require("a kernel", error);
    return true;
}

void gpu_wait_alertly(struct buffer *buffer)
{
    uint64_t until = host_now_ns() + PS_POLL_NS;

    for (bool sleeps = false; !gpu_finished(buffer, sleeps);)
        sleeps = !host_poll_until(until);
}

uint8_t *gpu_allocate(unsigned device, size_t bytes)
{
    cuda_address memory;

    attach_thread(&gpus[device]);

    int error = CALL(cuMemAlloc, &memory, bytes);
    if (error == CUDA_OUT_OF_MEMORY)
        return NULL;
    require("cuMemAlloc", error);
    return (uint8_t *)memory;
}

void gpu_free(unsigned device, uint8_t *memory)
{
    attach_thread(&gpus[device]);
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
static void export_lanes(struct gpu *gpu)
{
    const size_t largest_host_page = 64 << 10;
    const size_t bytes = roundup(sizeof(struct buffer_input), largest_host_page);

    attach_thread(gpu);
    for (unsigned i = 0; i < gpu->lane_count; i++) {
        int error = CALL(cuMemGetHandleForAddressRange, &gpu->lanes[i].dmabuf, gpu->lanes[i].memory,
                         bytes, CUDA_HANDLE_DMA_BUF, 0);

        if (error) {
            while (i > 0)
                close(gpu->lanes[--i].dmabuf);
            snprintf(gpu->export_problem, sizeof(gpu->export_problem),
                     "the GPU's driver exports no dma-bufs (%s)", cuda_error_text(error));
            host_log("there can be no peer-to-peer reads: %s", gpu->export_problem);
            return;
        }
    }
    host_log("exported %u GPU buffers of %zu kB as dma-bufs", gpu->lane_count, bytes >> 10);
}

const char *gpu_export(unsigned device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct gpu *gpu = &gpus[device];

    if (!gpu->export_was_tried) {
        pthread_mutex_lock(&lock);
        if (!gpu->export_was_tried)
            export_lanes(gpu);
        gpu->export_was_tried = true;
        pthread_mutex_unlock(&lock);
    }
    return gpu->export_problem[0] ? gpu->export_problem : NULL;
}

int gpu_exported_input(const struct buffer *buffer, uint8_t **input)
{
    static_assert(offsetof(struct device_buffer, input) == 0, "an export must be page-aligned");
    const struct lane *lane = lane_of(buffer);

    *input = (uint8_t *)lane->memory;
    return lane->dmabuf;
}
