// Defines what uses.cu only declares.
__constant__ int gain = 3;
__device__ int offset = 100;

__device__ int square(int x) { return x * x; }

template <class T>
__global__ void negate(T* value) { *value = -*value; }
template __global__ void negate<int>(int*);

extern "C" int set_gain(int value) { return cudaMemcpyToSymbol(gain, &value, sizeof value); }
