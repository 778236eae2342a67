#include "engine/cuda.h"

#include <dlfcn.h>

struct cuda_api cuda;

const char *cuda_load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);

    if (!library)
        return dlerror();
#define CUDA_FIND(name, suffix, parameters)              \
    *(void **)&cuda.name = dlsym(library, #name suffix); \
    if (!cuda.name)                                      \
        return dlerror();
    CUDA_FUNCTIONS(CUDA_FIND)
#undef CUDA_FIND
    return NULL;
}

const char *cuda_error_text(int error)
{
    const char *text = NULL;

    cuda.cuGetErrorString(error, &text);
    return text ? text : "unknown error";
}
