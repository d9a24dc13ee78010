// Each kernel needs something from defines.cu, or launches another kernel.
extern __constant__ int gain;
extern __device__ int offset;
__device__ int square(int x);
template <class T>
__global__ void negate(T* value);

static __global__ void call(int* value) { *value = square(*value); }
static __global__ void read_variables(int* value) { *value = *value * gain + offset; }
static __global__ void child(int* value) { atomicAdd(value, 1); }
static __global__ void parent(int* value) { child<<<2, 8>>>(value); }

// Returns what a kernel makes of 7, or a million plus CUDA's error.
extern "C" int run(int which) {
    int value = 7, *device = nullptr;
    cudaMalloc(&device, sizeof value);
    cudaMemcpy(device, &value, sizeof value, cudaMemcpyHostToDevice);
    if (which == 0) call<<<1, 1>>>(device);
    if (which == 1) read_variables<<<1, 1>>>(device);
    if (which == 2) negate<<<1, 1>>>(device);
    if (which == 3) parent<<<1, 1>>>(device);
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    cudaFree(device);
    cudaError_t error = cudaGetLastError();
    return error ? 1000000 + error : value;
}

// No host code launches this one.
__global__ void unlaunched(int* value) { *value = square(gain); }
