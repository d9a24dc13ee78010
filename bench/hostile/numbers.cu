// Half-precision operators, and arithmetic that a newer GPU has an instruction for.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

__global__ void halves(half2* a, const __half* b) { a[threadIdx.x] = -a[0] * a[1] + half2(b[0] / b[1], b[2] > b[3] ? b[4] : hexp(b[5])); }
__global__ void brains(nv_bfloat16* a, __nv_fp8_e4m3* b) { a[0] += a[1] * a[2] - nv_bfloat16(float(b[0])); b[1] = __nv_fp8_e4m3(a[3]); }
