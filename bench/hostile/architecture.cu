// Every way that the architecture can reach the code.
#include <cassert>
#include <type_traits>

#ifdef __CUDA_ARCH__
constexpr int ARCH = __CUDA_ARCH__;
#else
constexpr int ARCH = 0;
#endif

template <int Arch>
struct Tuning {
    static constexpr int unroll = Arch >= 890 ? 4 : Arch >= 800 ? 2 : 1;
};

template <int Version, class Older>
struct Chain {
#ifdef __CUDA_ARCH__
    using Active = std::conditional_t<(__CUDA_ARCH__ < Version), typename Older::Active, Chain>;
#else
    using Active = Chain;
#endif
    static constexpr int version = Version;
};
struct Oldest {
    using Active = Oldest;
    static constexpr int version = 0;
};

__global__ void tuned(float* values) {
#pragma unroll Tuning<ARCH>::unroll
    for (int i = 0; i < values[0]; i++) values[i + 1] += Chain<860, Chain<800, Oldest>>::Active::version;
    assert(values[1] != ARCH);
}
