// Kernels with launch bounds, over the range of register pressure in which cicc's choices depend on
// the GPU. `pressure.cu` has the same kernels without them.
#include "pressure.cuh"

template <int Threads, int Values>
__global__ void __launch_bounds__(Threads) bounded(int* p, int n) { press<Values>(p, n); }

template <int Threads, int Blocks, int Values>
__global__ void __launch_bounds__(Threads, Blocks) resident(int* p, int n) { press<Values>(p, n); }

template <int... Values>
int sweep() {
    void (*kernels[])(int*, int) = {bounded<32, Values>...,  bounded<64, Values>...,      bounded<128, Values>...,
                                    bounded<256, Values>..., resident<256, 2, Values>..., bounded<512, Values>...};
    return sizeof kernels;
}

extern "C" int run_bounds() { return sweep<0, 3, 8, 10, 20, 32, 70>(); }
