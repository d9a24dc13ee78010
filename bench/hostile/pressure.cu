// The kernels of `bounds.cu`, without launch bounds.
#include "pressure.cuh"

template <int Values>
__global__ void unbounded(int* p, int n) { press<Values>(p, n); }

template <int... Values>
int sweep_unbounded() {
    void (*kernels[])(int*, int) = {unbounded<Values>...};
    return sizeof kernels;
}

extern "C" int run_pressure() { return sweep_unbounded<0, 1, 2, 3, 5, 8, 10, 20, 32, 50, 70, 130>(); }
