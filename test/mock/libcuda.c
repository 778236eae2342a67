/*
 * A mock of NVIDIA's driver, for tests of what the engine does when a GPU fails. It has two cards.
 * Their memory is the host's, and their kernels compute nothing: they hand every page back.
 */
#include <stdint.h>

#include "fault.h"

#define CARDS 2
#define OUT_OF_MEMORY 2
#define NOT_SUPPORTED 801

/* As in protocol/result.h. */
#define CHUNK_PAGES 256
#define PAGE_REJECTED 1
struct page_result {
    uint32_t rows[3];
    uint32_t status;
};

#define DOES_NOTHING(name)   \
    int name(void)           \
    {                        \
        return fault(#name); \
    }

DOES_NOTHING(cuInit)
DOES_NOTHING(cuDeviceGetAttribute)
DOES_NOTHING(cuCtxCreate_v2)
DOES_NOTHING(cuCtxDestroy_v2)
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuModuleLoadData)
DOES_NOTHING(cuModuleGetFunction)
DOES_NOTHING(cuMemGetInfo_v2)
DOES_NOTHING(cuMemHostRegister_v2)
DOES_NOTHING(cuMemHostUnregister)
DOES_NOTHING(cuMemcpyHtoDAsync_v2)
DOES_NOTHING(cuMemcpyDtoHAsync_v2)
DOES_NOTHING(cuStreamCreate)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamQuery)
DOES_NOTHING(cuStreamSynchronize)

int cuGetErrorString(int error, const char **text)
{
    *text = error == OUT_OF_MEMORY ? "out of memory" : "a mock error";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = CARDS;
    return 0;
}

int cuDeviceGet(int *card, int ordinal)
{
    *card = ordinal;
    return 0;
}

int cuDeviceGetPCIBusId(char *address, int size, int card)
{
    snprintf(address, (size_t)size, "0fff:0%d:00.0", card);
    return 0;
}

int cuDeviceGetName(char *name, int size, int card)
{
    snprintf(name, (size_t)size, "mock %d", card);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes)
{
    *bytes = (size_t)4 << 30;
    return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes)
{
    int error = fault("cuMemAlloc_v2");

    if (error)
        return error;
    *memory = calloc(1, bytes);
    return *memory ? 0 : OUT_OF_MEMORY;
}

int cuMemFree_v2(void *memory)
{
    free(memory);
    return 0;
}

int cuMemHostGetDevicePointer_v2(void **address, void *memory)
{
    *address = memory;
    return 0;
}

int cuMemGetHandleForAddressRange(void)
{
    return NOT_SUPPORTED;
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return 0;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes)
{
    memset(to, value, bytes);
    return 0;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments)
{
    struct page_result *pages = *(void **)arguments[4];

    for (int i = 0; i < CHUNK_PAGES; i++)
        pages[i] = (struct page_result){.status = PAGE_REJECTED};
    return fault("cuLaunchKernel");
}
