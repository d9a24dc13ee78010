static __global__ void add_scaled(float a, const float* x, float* y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}

/// Adds `a * x` to `y`, which both have `count` values. Returns 0 or a cudaError_t.
extern "C" int saxpy(float a, const float* x, float* y, int count) {
    if (count <= 0) return count == 0 ? cudaSuccess : cudaErrorInvalidValue;
    size_t bytes = count * sizeof(float);
    float* both = nullptr;
    cudaError_t error = cudaMalloc(&both, 2 * bytes);
    if (!error) error = cudaMemcpy(both, x, bytes, cudaMemcpyHostToDevice);
    if (!error) error = cudaMemcpy(both + count, y, bytes, cudaMemcpyHostToDevice);
    if (!error) {
        add_scaled<<<(count - 1) / 256 + 1, 256>>>(a, both, both + count, count);
        error = cudaGetLastError();
    }
    if (!error) error = cudaMemcpy(y, both + count, bytes, cudaMemcpyDeviceToHost);
    cudaFree(both);
    return error;
}
