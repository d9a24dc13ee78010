// Compiles as plain C++ too, which gives a much smaller object.
#include "seed.h"

extern "C" int printf(const char* format, ...);

struct Handle { seed::Shape shape; };
template <int V, class T> struct Box { static const bool is_new = (750 < V); T item; };
template <class T> bool operator==(const Box<800, T>& a, const Box<800, T>& b) { return a.item == b.item; }
constexpr int operator""_n(unsigned long long n) { return n; }

int walk(Handle* handle, seed::Packed packed, Visit visit, float (*)[3]) {
    _Pragma("GCC diagnostic push") for (auto& side : handle->shape.sides) side[0] = JOIN(1, _n);
    LOG(TEXT(a "b") R"x(%d)x" __FILE__, __LINE__ + __COUNTER__);
    return CALL(__builtin_expect, packed.b) + visit(handle->shape, nullptr);
}

#ifdef __CUDACC__
__constant__ seed::Packed table[2];
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(64) name(int* out) { *out = table[0].b; }
#define BOTH(name) KERNEL(name##_a) KERNEL(name##_b)
BOTH(fill)
#endif
