/* The compiled GPU kernels, as the driver loads them. */
#ifndef PENSTOCK_ENGINE_GPU_IMAGE_H
#define PENSTOCK_ENGINE_GPU_IMAGE_H

/* NULL when the build had no nvcc. */
const void *gpu_image(void);

#endif
