// Turns CUDA's errors into this library's.
#include "device.cuh"

geo_status status_of(cudaError_t error) {
    // CUDA would otherwise report the same error again after the next launch.
    cudaGetLastError();
    switch (error) {
        case cudaSuccess: return GEO_OK;
        case cudaErrorNoDevice:
        case cudaErrorInsufficientDriver:
        case cudaErrorStubLibrary: return GEO_NO_GPU;
        case cudaErrorMemoryAllocation: return GEO_OUT_OF_MEMORY;
        default: return GEO_CUDA_ERROR;
    }
}

const char* geo_status_text(geo_status status) {
    switch (status) {
        case GEO_OK: return "success";
        case GEO_INVALID_ARGUMENT: return "invalid argument";
        case GEO_NO_GPU: return "no usable NVIDIA GPU";
        case GEO_OUT_OF_MEMORY: return "out of GPU memory";
        case GEO_CUDA_ERROR: return "CUDA failed";
    }
    return "unknown status";
}
