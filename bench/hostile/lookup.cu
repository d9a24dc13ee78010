// Code whose meaning depends on declarations that it never names.
#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <cstdio>
#include <iostream>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

// Found only by argument-dependent lookup, and only if it exists.
template <class T>
constexpr auto has_abs(int) -> decltype(abs(std::declval<T>()), 1) { return 1; }
template <class T>
constexpr int has_abs(long) { return 2; }
template <class T>
constexpr auto can_add(int) -> decltype(std::declval<T>() + std::declval<T>(), 10) { return 10; }
template <class T>
constexpr int can_add(long) { return 20; }
template <class T>
constexpr auto can_print(int) -> decltype(std::cout << std::declval<T>(), 100) { return 100; }
template <class T>
constexpr int can_print(long) { return 200; }

template <int N>
__global__ void answer(int* out) { *out = N; }

namespace geometry {
struct Metres {
    float value;
    friend __host__ __device__ Metres operator*(Metres a, float b) { return {a.value * b}; }
    friend __host__ __device__ float length(Metres a) { return fabsf(a.value); }
};
}  // namespace geometry

__host__ __device__ constexpr geometry::Metres operator""_km(long double v) { return {float(v) * 1000}; }

__global__ void literals(float* out) {
    printf(R"text(} not the end; namespace { "%f" // )text", out[0]);
    out[0] = length(1.5_km * out[1]) + 1'000 + 0x1p3f + '}';
    for (float weight : {1.0f, 2.0f}) out[2] += weight;
}

extern "C" int run_lookup(int* out) {
    using namespace std::literals;
    constexpr int traits = has_abs<std::complex<float>>(0) + can_add<std::string>(0) + can_print<std::vector<int>>(0);
    constexpr int others = has_abs<std::string>(0) + can_add<std::map<int, int>>(0) + can_print<std::complex<double>>(0);
    answer<traits><<<1, 1>>>(out);
    answer<others><<<1, 1>>>(out);
    // In a template argument itself, nvcc 13.2 mangles these literals.
    constexpr int seconds = (2min + 3s).count();
    answer<seconds><<<1, 1>>>(out);
    std::map<std::string, int> counts{{"a"s, 1}};
    int total = typeid(counts).name()[0];
#if __cplusplus >= 201703L
    for (const auto& [name, count] : counts) total += name.size() + count;
    auto [x, y] = std::array<int, 2>{1, 2};
    total += x + y;
#endif
    return total;
}
