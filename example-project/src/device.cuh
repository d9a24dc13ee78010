// What the sources share: launch sizes, device memory, and a reduction over one block.
#pragma once

#include "geo.h"

constexpr int BLOCK = 256;

inline int blocks_for(int count) { return (count - 1) / BLOCK + 1; }

geo_status status_of(cudaError_t error);

#define TRY(call)                                          \
    do {                                                   \
        cudaError_t error = (call);                        \
        if (error != cudaSuccess) return status_of(error); \
    } while (0)

// Device memory that is freed on every way out of a function.
template <class T>
class DeviceArray {
public:
    DeviceArray() = default;
    DeviceArray(const DeviceArray&) = delete;
    DeviceArray& operator=(const DeviceArray&) = delete;
    ~DeviceArray() { cudaFree(data_); }

    cudaError_t allocate(int count) {
        bytes_ = count * sizeof(T);
        return cudaMalloc(&data_, bytes_);
    }

    cudaError_t upload(const T* host, int count) {
        cudaError_t error = allocate(count);
        return error == cudaSuccess ? cudaMemcpy(data_, host, bytes_, cudaMemcpyHostToDevice) : error;
    }

    cudaError_t download(T* host) const { return cudaMemcpy(host, data_, bytes_, cudaMemcpyDeviceToHost); }

    T* get() const { return data_; }

private:
    T* data_ = nullptr;
    size_t bytes_ = 0;
};

// Combines one value from each thread of a block of BLOCK threads.
template <class T, class Combine>
__device__ T reduce_block(T value, Combine combine) {
    __shared__ T values[BLOCK];
    values[threadIdx.x] = value;
    __syncthreads();
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
        __syncthreads();
    }
    return values[0];
}
