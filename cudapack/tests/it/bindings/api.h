#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

/// The most items: a < b && */ "c".
#define LIMIT (4 * 16)
#define GREETING "hello"
#ifndef TILE
#define TILE 16
#endif
constexpr float SCALE = 0.1f;
enum Unused { UNUSED_FIRST = 1 << 3, UNUSED_SECOND };
enum class Mode : short { Off = -1, On };

struct Counter;
typedef bool (*Visitor)(const char* name, int value, void* user);

struct Named {
    char name[20];  ///< Ends in a zero.
    Mode mode;
    Visitor visitor;
    int in, type, Named_;
};

class Shape {
public:
    __host__ __device__ Shape(float side) : side(side) {}
    __host__ __device__ float area() const { return side * side; }

private:
    float side;
};

struct Owner {
    ~Owner();
    int* data;
};

extern "C" {
/// Makes a counter.
Counter* counter_new(int start);
int counter_next(Counter* counter);
void counter_free(Counter* counter);
}

namespace maths {
EXPORT int twice(int value);
EXPORT double twice(double value);
}
