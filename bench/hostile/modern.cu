// C++20, whose declarations have braces and angles in new places.
#if __cplusplus >= 202002L
#include <compare>
#include <concepts>
#include <span>

template <class T>
concept Addable = requires(T a) { a + a; } && (sizeof(T) < 8);

template <class T>
    requires Addable<T> && requires { T{1}; }
__device__ T twice(T x) { return x + x; }
__device__ double twice(std::floating_point auto x) requires(sizeof(x) >= 8) { return 3 * x; }

struct Version {
    int major, minor;
    auto operator<=>(const Version&) const = default;
};

template <bool Newer>
__global__ void modern(double* out) { *out = twice(float(*out)) + twice(*out) + Newer; }

extern "C" void run_modern(double* out) { modern<(Version{1, 2} > Version{1, 1})><<<1, 1>>>(std::span(out, 1).data()); }
#else
extern "C" void run_modern(double*) {}
#endif
