// The same symbols as in the other package, with another meaning.
__constant__ float weights[4] = {9, 9, 9, 9};

__global__ void step(int* values) { values[threadIdx.x] += 100 * weights[0]; }
