#include "engine/gpu_image.h"

const void *gpu_image(void)
{
#ifdef GPU_IMAGE
    alignas(16) static const unsigned char image[] = {
#embed GPU_IMAGE
    };

    return image;
#else
    return nullptr;
#endif
}
