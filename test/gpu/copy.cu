/* Prints the bytes per second of plain CUDA copies from pinned memory, as a second opinion. */
#include <algorithm>
#include <cstdio>
#include <cstring>

int main()
{
    const size_t bytes = 256 << 20;
    const int copies = 16, rounds = 7;
    void *host, *device;
    cudaEvent_t begin, end;
    float milliseconds[rounds];

    if (cudaMallocHost(&host, bytes) == cudaSuccess)
        memset(host, 1, bytes);
    cudaMalloc(&device, bytes);
    cudaEventCreate(&begin);
    cudaEventCreate(&end);
    for (float &elapsed : milliseconds) {
        cudaEventRecord(begin);
        for (int i = 0; i < copies; i++)
            cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice);
        cudaEventRecord(end);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&elapsed, begin, end);
    }
    if (cudaError_t error = cudaGetLastError()) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        return 1;
    }
    std::sort(milliseconds, milliseconds + rounds);
    printf("%.0f\n", 1e3 * bytes * copies / milliseconds[rounds / 2]);
}
