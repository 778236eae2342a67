/*
 * The part of the CUDA driver API that the engine uses. It is declared here and found with
 * dlopen, so that neither building nor running needs anything of NVIDIA's.
 */
#ifndef PENSTOCK_ENGINE_CUDA_H
#define PENSTOCK_ENGINE_CUDA_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t cuda_address;
typedef void *cuda_handle; /* a context, module, function or stream */

#define CUDA_OUT_OF_MEMORY 2
#define CUDA_NOT_READY 600
#define CUDA_SLEEP_WHEN_WAITING 0x04
#define CUDA_STREAM_NON_BLOCKING 0x01
#define CUDA_REGISTER_MAPPED 0x02
#define CUDA_HANDLE_DMA_BUF 1

/* X(name, the driver's version suffix, parameters). Each returns 0 or an error code. */
// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(cuInit, "", (unsigned flags)) \
    X(cuGetErrorString, "", (int error, const char **text)) \
    X(cuDeviceGet, "", (int *device, int ordinal)) \
    X(cuDeviceGetCount, "", (int *count)) \
    X(cuDeviceGetPCIBusId, "", (char *address, int size, int device)) \
    X(cuDeviceGetAttribute, "", (int *value, int attribute, int device)) \
    X(cuDeviceGetName, "", (char *name, int size, int device)) \
    X(cuDeviceTotalMem, "_v2", (size_t *bytes, int device)) \
    X(cuCtxCreate, "_v2", (cuda_handle *context, unsigned flags, int device)) \
    X(cuCtxDestroy, "_v2", (cuda_handle context)) \
    X(cuCtxSetCurrent, "", (cuda_handle context)) \
    X(cuModuleLoadData, "", (cuda_handle *module, const void *image)) \
    X(cuModuleGetFunction, "", (cuda_handle *function, cuda_handle module, const char *name)) \
    X(cuMemAlloc, "_v2", (cuda_address *address, size_t bytes)) \
    X(cuMemFree, "_v2", (cuda_address address)) \
    X(cuMemGetInfo, "_v2", (size_t *free_bytes, size_t *total_bytes)) \
    X(cuMemGetHandleForAddressRange, "", (void *handle, cuda_address address, size_t bytes, \
                                          int handle_type, unsigned long long flags)) \
    X(cuMemHostUnregister, "", (void *memory)) \
    X(cuMemHostRegister, "_v2", (void *memory, size_t bytes, unsigned flags)) \
    X(cuMemHostGetDevicePointer, "_v2", (cuda_address *address, void *memory, unsigned flags)) \
    X(cuMemcpyHtoDAsync, "_v2", (cuda_address to, const void *from, size_t bytes, \
                                 cuda_handle stream)) \
    X(cuMemcpyDtoHAsync, "_v2", (void *to, cuda_address from, size_t bytes, cuda_handle stream)) \
    X(cuMemcpyAsync, "", (cuda_address to, cuda_address from, size_t bytes, cuda_handle stream)) \
    X(cuMemsetD8Async, "", (cuda_address to, unsigned char value, size_t bytes, \
                            cuda_handle stream)) \
    X(cuStreamDestroy, "_v2", (cuda_handle stream)) \
    X(cuStreamCreate, "", (cuda_handle *stream, unsigned flags)) \
    X(cuStreamQuery, "", (cuda_handle stream)) \
    X(cuStreamSynchronize, "", (cuda_handle stream)) \
    X(cuLaunchKernel, "", (cuda_handle function, unsigned grid_x, unsigned grid_y, \
                           unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, \
                           unsigned shared_bytes, cuda_handle stream, void **arguments, \
                           void **extra))
// clang-format on

struct cuda_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): this declares a member */
#define CUDA_MEMBER(name, suffix, parameters) int(*name) parameters;
    CUDA_FUNCTIONS(CUDA_MEMBER)
#undef CUDA_MEMBER
};

extern struct cuda_api cuda;

/* Returns NULL once `cuda` is filled in, else what is missing. */
const char *cuda_load(void);
const char *cuda_error_text(int error);

#endif
