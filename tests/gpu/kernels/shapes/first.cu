// Kernels with no host function at all.
#include "shapes.cuh"

__constant__ float weights[4];
namespace stats { __device__ int launches; }

__global__ void distances(Plane plane, const Vector* points, double* out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = plane.distance(points[i]);
}

__global__ void weigh(float* values) {
    values[threadIdx.x] *= weights[threadIdx.x];
    if (threadIdx.x == 0) stats::launches++;
}

__global__ void step(int* values) { values[threadIdx.x] += 1; }
__global__ void step(float* values, float by) { values[threadIdx.x] += by; }
