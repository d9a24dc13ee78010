// More of them, and host functions that take what the runtime makes.
#include <cuda_fp16.h>

#include "shapes.cuh"

__global__ void project(Vector a, Vector b, float* out) { *out = a.dot(b); }

template <class T, int N>
__global__ void multiply(T* values) { values[threadIdx.x] *= N; }
template __global__ void multiply<long, 3>(long*);

struct __attribute__((packed)) Odd {
    char tag;
    double value;
    int small : 5;
    short row[3];
};

// Each parameter has an alignment or a size that could upset the next one's place.
__global__ void awkward(bool flag, float4 wide, char letter, Odd odd, __half2 pair, short last, double* out) {
    double values[] = {double(flag), wide.x, wide.w, double(letter), double(odd.tag), odd.value, double(odd.small),
                       double(odd.row[2]), __high2float(pair), double(last)};
    for (int i = 0; i < 10; i++) out[i] = values[i];
}

__global__ void through_shared(int* out, int count) {
    extern __shared__ int staged[];
    for (int i = 0; i < count; i++) staged[i] = i;
    *out = staged[count - 1] + gridDim.y * 1000000 + blockDim.z * 10000000;
}

static __global__ void add_ten(int* values) { values[threadIdx.x] += 10; }

extern "C" int add_ten_on(int* device_values, int count, cudaStream_t stream) {
    add_ten<<<1, count, 0, stream>>>(device_values);
    return cudaGetLastError();
}
