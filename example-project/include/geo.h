// Plane geometry on the GPU. Every pointer here is to ordinary host memory.
#ifndef GEO_H
#define GEO_H

/// The most vertices that geo_polygon_contains accepts.
#define GEO_MAX_VERTICES 4096

/// How a call ended.
enum geo_status {
    GEO_OK = 0,
    /// A pointer was null or a count was out of range.
    GEO_INVALID_ARGUMENT = 1,
    /// The machine has no NVIDIA GPU, or no driver that can run this library.
    GEO_NO_GPU = 2,
    GEO_OUT_OF_MEMORY = 3,
    /// Any other failure of CUDA.
    GEO_CUDA_ERROR = 4
};

struct geo_point {
    float x, y;
};

/// A rectangle with sides along the axes. Its edges belong to it.
struct geo_box {
    geo_point min, max;
};

/// A linear map followed by a shift.
struct geo_affine {
    float xx, xy, yx, yy;
    geo_point shift;
};

extern "C" {

/// Describes a status in a few words.
const char* geo_status_text(geo_status status);

/// Whether a point lies in a box. Runs on the CPU.
bool geo_box_contains(geo_box box, geo_point point);

/// Maps one point. Runs on the CPU.
geo_point geo_apply(geo_affine map, geo_point point);

/// Maps every point in place.
geo_status geo_transform(geo_affine map, geo_point* points, int count);

/// Finds the smallest box that holds every point. There must be at least one.
geo_status geo_bounds(const geo_point* points, int count, geo_box* bounds);

/// Finds a polygon's area, which is positive when its vertices run anticlockwise.
geo_status geo_polygon_area(const geo_point* vertices, int count, double* area);

/// Tests each point against a polygon, by the even-odd rule.
geo_status geo_polygon_contains(const geo_point* vertices, int vertex_count, const geo_point* points, int count,
                                bool* inside);

/// Finds the index of the site nearest to each point. The first of equally near sites wins.
geo_status geo_nearest(const geo_point* sites, int site_count, const geo_point* points, int count, int* nearest);
}

#endif
