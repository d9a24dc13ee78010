template <int N>
__global__ void scale(int* value) { *value *= N; }
template __global__ void scale<6>(int*);
