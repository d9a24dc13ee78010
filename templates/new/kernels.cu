/// The function `slope * x + offset`.
struct line {
    float slope;
    float offset;
};

/// Replaces each of `count` values with `f` of it.
__global__ void apply(line f, float* values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] = f.slope * values[i] + f.offset;
}
