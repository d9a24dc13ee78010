/* Calls the example's functions and launches its kernel, through the generated header. */
#include <stdio.h>

#include "geo.h"

#define EXPECT(holds) \
    if (!(holds)) return printf("C: line %d failed. %s\n", __LINE__, geo_cudapack_last_error()), 1

int main(void) {
    geo_affine map = {0, -2, 2, 0, {10, 20}};
    geo_point points[3] = {{0, 0}, {4, 0}, {0, 3}}, tested[2] = {{1, 1}, {4, 1}};
    cudapack_config config = {{1, 1, 1}, {32, 1, 1}, 0, NULL};
    cudapack_bool inside[2];
    geo_box box;
    double area;
    int nearest[2];
    void* device;

    EXPECT(geo_cudapack_check() == 0);
    EXPECT(geo_polygon_area(points, 3, &area) == GEO_OK && area == 6);
    EXPECT(geo_polygon_contains(points, 3, tested, 2, inside) == GEO_OK && inside[0] && !inside[1]);
    EXPECT(geo_nearest(points, 3, tested, 2, nearest) == GEO_OK && nearest[0] == 0 && nearest[1] == 1);
    EXPECT(geo_transform(map, points, 3) == GEO_OK && points[1].x == 10 && points[1].y == 28);
    EXPECT(geo_bounds(points, 3, &box) == GEO_OK && box.min.x == 4 && box.max.y == 28);

    EXPECT(!geo_cudapack_alloc(&device, sizeof tested) && !geo_cudapack_copy(device, tested, sizeof tested));
    EXPECT(!geo_transform_kernel(&config, map, device, 2));
    EXPECT(!geo_cudapack_copy(tested, device, sizeof tested) && !geo_cudapack_free(device));
    EXPECT(tested[1].x == 8 && tested[1].y == 28);
    puts("C: ok");
    return 0;
}
