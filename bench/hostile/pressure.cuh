// Keeps `Values` registers live across branches, beside values that could be recomputed.
template <int Values>
__device__ __forceinline__ void press(int* p, int n) {
    volatile int* memory = p;
    int held[Values + 1], thread = threadIdx.x, place = thread * 3 + 5;
#pragma unroll
    for (int i = 0; i < Values; i++) held[i] = memory[i];
    if (p[thread] > 0) {
        p[place] = thread;
        __syncthreads();
    } else if (n) {
        p[place + 1] = thread + 1;
    }
#pragma unroll
    for (int i = 0; i < Values; i++) memory[i] = held[i];
    p[9] = place + thread;
}
