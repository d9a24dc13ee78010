#include <string.h>
#include <thrust/system/cuda/error.h>
#include <thrust/system_error.h>

#include <stdexcept>

#include "api.h"

struct Counter { int value; };
Owner::~Owner() {}
int maths::twice(int value) { return 2 * value; }
double maths::twice(double value) { return 2 * value; }
int unmarked(int value) { return value; }
int main() {}

extern "C" {
Counter* counter_new(int start) { return new Counter{start}; }
int counter_next(Counter* counter) { return counter->value++; }
void counter_free(Counter* counter) { delete counter; }

size_t byte_length(const char* text) { return text ? strlen(text) : 1000; }
const char* greeting() { return "h\xc3\xa9llo"; }
void rename_it(Named* named) { strcat(named->name, named->mode == Mode::Off ? " off" : " on"); }
bool visit(Visitor visitor, void* user) { return visitor("h\xc3\xa9", 7, user); }
void fill(void* bytes, size_t count, unsigned char value) { memset(bytes, value, count); }
int sum(const int* values, int count) { return !values ? -1 : count ? values[0] + sum(values + 1, count - 1) : 0; }
float area(Shape shape) { return shape.area(); }

__half narrow(float value) { return __float2half(value); }
__nv_bfloat16 narrow_brain(float value) { return __float2bfloat16(value); }
float widen(__half value) { return __half2float(value); }
__half2 swap_halves(int padding, __half2 pair) { return padding == 5 ? __half2(pair.y, pair.x) : pair; }

// With SSE, this faults on memory that is not aligned.
void add_vectors(float4* in, float4* out, int count) {
    for (int i = 0; i < count; i++) out[i] = {in[i].x + 1, in[i].y + 1, in[i].z + 1, in[i].w + ((size_t)(in + i) % 16 + 1)};
}

int fail(int how) {
    if (how == 1) throw std::runtime_error("bad \xc3\xa9");
    if (how == 2) throw 2;
    if (how == 3) throw thrust::system_error(cudaFree(0), thrust::cuda_category(), "no luck");
    return 9;
}

void take_owner(Owner owner) {}
int print(const char* format, ...) { return 0; }
long double extended(long double value) { return value; }
__attribute__((visibility("hidden"))) void hidden() {}
__device__ float on_device(float value) { return value * 2; }
__device__ float on_device_too(float value) { return value * 3; }
}

/// The factors.
__constant__ float factors[2][2];
static __constant__ float private_factor;
namespace state { __device__ Named current; }

/// Measures shapes.
__global__ void measure(Shape shape, float* __restrict__ areas, bool twice, int block) {
    areas[block] = shape.area() * factors[0][twice] * private_factor + state::current.in;
}
extern "C" __global__ void plain_kernel(void* data) {}
static __global__ void private_kernel() {}
void launch_private() { private_kernel<<<1, 1>>>(); }

__global__ void clear(int* ints) { *ints = 0; }
__global__ void clear(float* floats) { *floats = 0; }

template <class T, int N>
__global__ void repeat(T* out, T value) { *out = N * value; }
template __global__ void repeat<double, 3>(double*, double);

#define DEFINE(NAME, T) extern "C" __global__ void NAME(const T* from, T* to) { *to = *from; }
DEFINE(copy_half, __half)
