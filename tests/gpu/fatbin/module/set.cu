__global__ void set(int* value, int to) { *value = to; }
