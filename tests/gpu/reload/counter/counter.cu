// Built twice, with another STEP and another CUDA, to give two libraries with the same symbols.
#include <stdexcept>

__device__ int total;

__global__ void step() { total += STEP; }

// Returns STEP the first time after a load, since a load starts `total` at 0.
extern "C" int advance() {
    int value = -1;
    step<<<1, 1>>>();
    cudaError_t error = cudaMemcpyFromSymbol(&value, total, sizeof value);
    return error ? -int(error) : value;
}

extern "C" long free_device_bytes() {
    size_t free = 0, all = 0;
    cudaMemGetInfo(&free, &all);
    return free;
}

extern "C" void fail() { throw std::runtime_error("as asked"); }
