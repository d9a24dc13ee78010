// The area of a polygon, and which points it holds.
#include "device.cuh"

struct Sum {
    __device__ double operator()(double a, double b) const { return a + b; }
};

// One block, so that the terms are always added in the same order.
static __global__ void shoelace(const geo_point* vertices, int count, double* area) {
    double twice = 0;
    for (long i = threadIdx.x; i < count; i += BLOCK) {
        geo_point a = vertices[i], b = vertices[i + 1 < count ? i + 1 : 0];
        twice += double(a.x) * b.y - double(b.x) * a.y;
    }
    twice = reduce_block(twice, Sum());
    if (threadIdx.x == 0) *area = twice / 2;
}

static __global__ void cast_rays(const geo_point* vertices, int vertex_count, const geo_point* points, int count,
                                 bool* inside) {
    extern __shared__ geo_point polygon[];
    for (int v = threadIdx.x; v < vertex_count; v += BLOCK) polygon[v] = vertices[v];
    __syncthreads();

    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= count) return;
    geo_point p = points[i], a = polygon[vertex_count - 1];
    bool odd = false;
    for (int v = 0; v < vertex_count; v++) {
        geo_point b = polygon[v];
        if ((a.y > p.y) != (b.y > p.y) && p.x < a.x + (b.x - a.x) * (p.y - a.y) / (b.y - a.y)) odd = !odd;
        a = b;
    }
    inside[i] = odd;
}

geo_status geo_polygon_area(const geo_point* vertices, int count, double* area) {
    if (!vertices || !area || count < 3) return GEO_INVALID_ARGUMENT;
    DeviceArray<geo_point> polygon;
    DeviceArray<double> result;
    TRY(polygon.upload(vertices, count));
    TRY(result.allocate(1));
    shoelace<<<1, BLOCK>>>(polygon.get(), count, result.get());
    TRY(cudaGetLastError());
    TRY(result.download(area));
    return GEO_OK;
}

geo_status geo_polygon_contains(const geo_point* vertices, int vertex_count, const geo_point* points, int count,
                                bool* inside) {
    if (!vertices || vertex_count < 3 || vertex_count > GEO_MAX_VERTICES) return GEO_INVALID_ARGUMENT;
    if (count == 0) return GEO_OK;
    if (!points || !inside || count < 0) return GEO_INVALID_ARGUMENT;
    DeviceArray<geo_point> polygon, tested;
    DeviceArray<bool> result;
    TRY(polygon.upload(vertices, vertex_count));
    TRY(tested.upload(points, count));
    TRY(result.allocate(count));
    size_t shared = vertex_count * sizeof(geo_point);
    cast_rays<<<blocks_for(count), BLOCK, shared>>>(polygon.get(), vertex_count, tested.get(), count, result.get());
    TRY(cudaGetLastError());
    TRY(result.download(inside));
    return GEO_OK;
}
