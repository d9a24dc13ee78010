__device__ int compiled_for;

static __global__ void record() {
#ifdef __CUDA_ARCH__
    compiled_for = __CUDA_ARCH__ / 10;
#endif
}

extern "C" int architecture() {
    int value = 0;
    record<<<1, 1>>>();
    cudaMemcpyFromSymbol(&value, compiled_for, sizeof value);
    return value;
}
