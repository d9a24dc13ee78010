#include <cufft.h>

__global__ void square(const cufftComplex* bins, float* power, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) power[i] = bins[i].x * bins[i].x + bins[i].y * bins[i].y;
}

/// Writes count / 2 + 1 powers. Returns 0, a cufftResult, or a cudaError_t with its sign changed.
extern "C" int spectrum(const float* signal, int count, float* power) {
    int bins = count / 2 + 1, status = 0;
    float* values = nullptr;
    cufftComplex* transformed = nullptr;
    cufftHandle plan;
    cudaMalloc(&values, count * sizeof(float));
    cudaMalloc(&transformed, bins * sizeof(cufftComplex));
    status = -cudaMemcpy(values, signal, count * sizeof(float), cudaMemcpyHostToDevice);
    if (!status && !(status = cufftPlan1d(&plan, count, CUFFT_R2C, 1))) {
        if (!(status = cufftExecR2C(plan, values, transformed))) {
            square<<<(bins + 255) / 256, 256>>>(transformed, values, bins);
            status = -cudaGetLastError();
        }
        if (!status) status = -cudaMemcpy(power, values, bins * sizeof(float), cudaMemcpyDeviceToHost);
        cufftDestroy(plan);
    }
    cudaFree(values);
    cudaFree(transformed);
    return status;
}
