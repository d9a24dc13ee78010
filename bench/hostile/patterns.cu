// The same source for all architectures, with shapes that a back end might select differently.
#include <cstdint>

struct alignas(32) Wide { float lanes[8]; };

template <class T>
__global__ void clamps(T* v) {
    T a = v[threadIdx.x], b = v[threadIdx.x + 32], c = v[threadIdx.x + 64];
    v[0] = a < 0 ? T(0) : a;
    v[1] = a > T(6) ? T(6) : a;
    v[2] = !(a >= b) ? a : b;
    v[3] = a != a ? a : (b != b ? b : max(a, b));
    v[4] = max(max(a, b), c) + min(min(a, b), c);
    v[5] = max(T(a * b + c), T(0));
}
template __global__ void clamps(float*);
template __global__ void clamps(double*);
template __global__ void clamps(int*);

__global__ void library(float* f, double* d) {
    float x = f[threadIdx.x];
    double y = d[threadIdx.x];
    f[0] = tanhf(x) + expf(x) + logf(x) + sinf(x) + powf(x, f[1]) + erff(x) + rsqrtf(x) + cbrtf(x) + fmodf(x, f[2]) + x / f[3];
    d[0] = tanh(y) + exp(y) + log(y) + cos(y) + pow(y, d[1]) + sqrt(y) + 1 / y + round(y) + copysign(y, d[2]);
}

__global__ void integers(short2* s, char4* c, uint64_t* l, __int128* h, Wide* w, float2* p) {
    s[0] = make_short2(s[1].x + s[2].x, s[1].y + s[2].y);
    l[0] = c[0].x * c[1].x + c[0].y * c[1].y + c[0].z * c[1].z + c[0].w * c[1].w + l[1] / l[2] + (l[3] << 5 | l[3] >> 59);
    l[4] = __popcll(l[5]) + __clz(l[6]) + __brev(l[7]) + __vadd2(l[8], l[9]) + __funnelshift_l(l[1], l[2], l[3]);
    h[0] = h[1] * h[2];
    w[threadIdx.x] = w[threadIdx.x + 64];
    p[0] = make_float2(p[1].x * p[2].x + p[3].x, p[1].y * p[2].y + p[3].y);
}

__global__ void __launch_bounds__(256, 4) atomics(int* i, float* f, double* d, const float* __restrict__ in) {
    __shared__ float tile[256];
    tile[threadIdx.x] = __ldg(in + threadIdx.x);
    __syncthreads();
    atomicAdd(f, tile[i[0]] + atomicAdd(&tile[1], 1.0f) + __isShared(i[1] ? tile : f));
    atomicAdd_system(d, __shfl_xor_sync(~0u, d[1], 1));
    atomicMax_block(i, __match_any_sync(__activemask(), i[2]) + __ballot_sync(~0u, i[3]));
    __threadfence();
    *(volatile int*)i = atomicCAS(i + 4, 0, 1);
}
