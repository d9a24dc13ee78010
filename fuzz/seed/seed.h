// A little of everything that the parsers know, for the fuzzers to start from.
#ifndef SEED_H
#define SEED_H

#define LIMIT (1 << 4 | 0x3u)  ///< A comment after.
#define NAME "seed"
#define TEXT(...) #__VA_ARGS__
#define JOIN(a, b) a##b
#define CALL(f, ...) f(0 __VA_OPT__(, ) __VA_ARGS__)
#define LOG(format, rest...) printf(format, ##rest)
#if defined(LIMIT) && (LIMIT % 2 ? 'a' : -1) > 010 || __has_builtin(__builtin_trap)
#pragma push_macro("NAME")
#undef NAME
#pragma pop_macro("NAME")
#elif __has_include(<a.h>)
#include_next <a.h>
#endif

namespace seed {
constexpr float HALF = 1 / 2.f;
static const unsigned char BYTE = ~LIMIT & 0xff;
enum { FIRST = BYTE + 1, SECOND };
/** @brief A comment above. */
enum class Mode : short { Off = -1, On };
struct Base { alignas(8) char tag; };
struct Shape : Base {
    unsigned wide : 3, : 0, narrow : 1;
    union { float sides[2][3]; Mode mode; };
    Shape* next;
};
struct __attribute__((packed)) Packed { char a; int b; };
}  // namespace seed

struct Handle;
typedef int (*Visit)(const seed::Shape& shape, void (*done)(bool));

extern "C" int walk(Handle* handle, seed::Packed packed, Visit visit, float (*rows)[3] = nullptr);

#endif
