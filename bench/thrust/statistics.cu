// Sums and running totals with CUB.
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_scan.cuh>

constexpr int THREADS = 256;

__global__ void sum_squares(const float* values, int count, float* total) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ Reduce::TempStorage storage;
    int index = blockIdx.x * THREADS + threadIdx.x;
    float sum = Reduce(storage).Sum(index < count ? values[index] * values[index] : 0.0f);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

extern "C" int running_total(const float* values, int count, float* totals) {
    size_t bytes = 0;
    void* scratch = nullptr;
    cub::DeviceScan::InclusiveSum(scratch, bytes, values, totals, count);
    cudaError_t status = cudaMalloc(&scratch, bytes);
    if (status == cudaSuccess) status = cub::DeviceScan::InclusiveSum(scratch, bytes, values, totals, count);
    cudaFree(scratch);
    return status;
}
