// Affine maps.
#include "device.cuh"

static __host__ __device__ geo_point apply(geo_affine map, geo_point p) {
    return {map.xx * p.x + map.xy * p.y + map.shift.x, map.yx * p.x + map.yy * p.y + map.shift.y};
}

/// Maps points that are already on the GPU, one to a thread.
__global__ void geo_transform_kernel(geo_affine map, geo_point* points, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) points[i] = apply(map, points[i]);
}

geo_point geo_apply(geo_affine map, geo_point point) { return apply(map, point); }

geo_status geo_transform(geo_affine map, geo_point* points, int count) {
    if (count == 0) return GEO_OK;
    if (!points || count < 0) return GEO_INVALID_ARGUMENT;
    DeviceArray<geo_point> device;
    TRY(device.upload(points, count));
    geo_transform_kernel<<<blocks_for(count), BLOCK>>>(map, device.get(), count);
    TRY(cudaGetLastError());
    TRY(device.download(points));
    return GEO_OK;
}
