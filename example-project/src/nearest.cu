// Nearest neighbours by brute force, with the sites staged through shared memory.
#include "device.cuh"

static __global__ void search(const geo_point* sites, int site_count, const geo_point* points, int count, int* nearest) {
    __shared__ geo_point tile[BLOCK];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    // Threads past the end still help to fill the tiles.
    geo_point p = points[min(i, count - 1)];
    float least = INFINITY;
    int best = 0;
    for (long first = 0; first < site_count; first += BLOCK) {
        int length = min(long(BLOCK), site_count - first);
        if (threadIdx.x < length) tile[threadIdx.x] = sites[first + threadIdx.x];
        __syncthreads();
        for (int s = 0; s < length; s++) {
            float dx = tile[s].x - p.x, dy = tile[s].y - p.y, squared = dx * dx + dy * dy;
            if (squared < least) {
                least = squared;
                best = first + s;
            }
        }
        __syncthreads();
    }
    if (i < count) nearest[i] = best;
}

geo_status geo_nearest(const geo_point* sites, int site_count, const geo_point* points, int count, int* nearest) {
    if (!sites || site_count < 1) return GEO_INVALID_ARGUMENT;
    if (count == 0) return GEO_OK;
    if (!points || !nearest || count < 0) return GEO_INVALID_ARGUMENT;
    DeviceArray<geo_point> candidates, queries;
    DeviceArray<int> result;
    TRY(candidates.upload(sites, site_count));
    TRY(queries.upload(points, count));
    TRY(result.allocate(count));
    search<<<blocks_for(count), BLOCK>>>(candidates.get(), site_count, queries.get(), count, result.get());
    TRY(cudaGetLastError());
    TRY(result.download(nearest));
    return GEO_OK;
}
