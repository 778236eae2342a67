/*
 * A mock of NVIDIA's driver, with two cards. Their memory, streams and kernels are in
 * test/emulator. Tests of what the engine does when a GPU fails leave the kernels out.
 */
#include <stdint.h>

#include "../emulator/device.h"
#include "fault.h"

#define NO_DEVICE 100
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

DOES_NOTHING(cuDeviceGetAttribute)
DOES_NOTHING(cuCtxDestroy_v2)
DOES_NOTHING(cuModuleLoadData)
DOES_NOTHING(cuMemGetInfo_v2)
DOES_NOTHING(cuMemHostRegister_v2)
DOES_NOTHING(cuMemHostUnregister)
DOES_NOTHING(cuStreamDestroy_v2)

int cuInit(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    return visible && !visible[0] ? NO_DEVICE : fault("cuInit");
}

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

int cuMemHostGetDevicePointer_v2(void **address, void *memory)
{
    *address = memory;
    return 0;
}

int cuMemGetHandleForAddressRange(void)
{
    return NOT_SUPPORTED;
}

/* Without the emulator's kernels, these two make one that hands every page back. */
[[gnu::weak]]
void run_grid(const struct launch *launch)
{
    struct page_result *pages = launch->arguments[4];

    for (int i = 0; i < CHUNK_PAGES; i++)
        pages[i] = (struct page_result){.status = PAGE_REJECTED};
}

[[gnu::weak]]
kernel_function find_kernel(const char *name)
{
    return (kernel_function)abort; /* run_grid() does not call it */
}
