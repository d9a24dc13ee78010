// The parts of CUDA that the front end and the launch stubs take a hand in.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cstdio>
#include <cstdlib>

namespace cg = cooperative_groups;

__constant__ float weights[4] = {1, 2, 3, 4};
__managed__ int visits;
static __device__ int never_read[3] = {5, 6, 7};
template <class T>
__device__ T zero = T();

struct Shape {
    __device__ virtual float area() const { return 1; }
    __device__ virtual ~Shape() {}
};

namespace {
__global__ void sample(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float* out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    float value = tex2D<float>(texture, threadIdx.x, 0) * weights[threadIdx.x % 4] + zero<float>;
    surf2Dwrite(value, surface, threadIdx.x * 4, 0);
    Shape* shape = new Shape;
    out[0] = cg::reduce(warp, value, cg::plus<float>()) + shape->area();
    delete shape;
    printf("%d %s\n", atomicAdd(&visits, 1), __func__);
}
}  // namespace

template <class F>
__global__ void each(F f) { f(threadIdx.x); }

void apply(float* out, float gain) {
    each<<<1, 32>>>([=] __device__(int i) { out[i] *= gain; });
    each<<<1, 32>>>([=] __host__ __device__(int i) { out[i] += sqrtf(gain); });
}

extern "C" int run_features(float* out) {
    sample<<<1, 32>>>(0, 0, out);
    apply(out, rsqrtf(2.0f));
    return visits;
}
