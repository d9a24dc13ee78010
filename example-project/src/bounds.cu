// Bounding boxes, by a reduction in two passes.
#include "device.cuh"

struct Union {
    __device__ geo_box operator()(geo_box a, geo_box b) const {
        return {{fminf(a.min.x, b.min.x), fminf(a.min.y, b.min.y)}, {fmaxf(a.max.x, b.max.x), fmaxf(a.max.y, b.max.y)}};
    }
};

static __device__ geo_box box_of(geo_point point) { return {point, point}; }
static __device__ geo_box box_of(geo_box box) { return box; }

template <class Item>
static __global__ void unite(const Item* items, int count, geo_box* boxes) {
    geo_box box = box_of(items[0]);
    for (long i = blockIdx.x * BLOCK + threadIdx.x; i < count; i += gridDim.x * BLOCK) {
        box = Union()(box, box_of(items[i]));
    }
    box = reduce_block(box, Union());
    if (threadIdx.x == 0) boxes[blockIdx.x] = box;
}

bool geo_box_contains(geo_box box, geo_point point) {
    return box.min.x <= point.x && point.x <= box.max.x && box.min.y <= point.y && point.y <= box.max.y;
}

geo_status geo_bounds(const geo_point* points, int count, geo_box* bounds) {
    if (!points || !bounds || count < 1) return GEO_INVALID_ARGUMENT;
    int blocks = min(blocks_for(count), BLOCK);
    DeviceArray<geo_point> device;
    DeviceArray<geo_box> partial, total;
    TRY(device.upload(points, count));
    TRY(partial.allocate(blocks));
    TRY(total.allocate(1));
    unite<<<blocks, BLOCK>>>(device.get(), count, partial.get());
    unite<<<1, BLOCK>>>(partial.get(), blocks, total.get());
    TRY(cudaGetLastError());
    TRY(total.download(bounds));
    return GEO_OK;
}
