// Functions that differ between architectures, of which only some are used.
#include <nv/target>

struct Lane {
    __device__ int used() const { NV_IF_ELSE_TARGET(NV_PROVIDES_SM_86, (return 1;), (return 2;)) }
    __device__ int unused() const { NV_IF_ELSE_TARGET(NV_PROVIDES_SM_80, (return 3;), (return 4;)) }
    __device__ ~Lane() { NV_IF_TARGET(NV_PROVIDES_SM_120, (__nanosleep(1);)) }
};

__device__ inline float pick(float x) { return x + 1; }
__device__ inline double pick(double x) { NV_IF_ELSE_TARGET(NV_PROVIDES_SM_89, (return x;), (return -x;)) }

// Never compiled as a function, yet it decides a constant.
__host__ __device__ constexpr int width() {
#if __CUDA_ARCH__ >= 900
    return 8;
#else
    return 4;
#endif
}

template <class T>
__global__ void fill(T* values) { values[threadIdx.x] = pick(float(Lane().used() * std::integral_constant<int, width()>::value)); }

// Nothing calls this, but it puts a kernel in the binary.
inline void never_called() { fill<short><<<1, 1>>>(nullptr); }

extern "C" void run_unused(int* values) { fill<<<1, 32>>>(values); }
