// The declarations of include/geo.h in C#.
using System;
using System.Runtime.InteropServices;

namespace Acme.Geo
{
    public enum geo_status { GEO_OK, GEO_INVALID_ARGUMENT, GEO_NO_GPU, GEO_OUT_OF_MEMORY, GEO_CUDA_ERROR }
    public struct geo_point { public float x, y; }
    public struct geo_box { public geo_point min, max; }
    public struct geo_affine { public float xx, xy, yx, yy; public geo_point shift; }

    static class Native
    {
        public static string geo_status_text(geo_status status) => Marshal.PtrToStringAnsi(StatusText(status));
        [DllImport("geo", EntryPoint = "geo_status_text")] static extern IntPtr StatusText(geo_status status);
        [DllImport("geo")] [return: MarshalAs(UnmanagedType.U1)] public static extern bool geo_box_contains(geo_box box, geo_point point);
        [DllImport("geo")] public static extern geo_point geo_apply(geo_affine map, geo_point point);
        [DllImport("geo")] public static extern geo_status geo_transform(geo_affine map, [In, Out] geo_point[] points, int count);
        [DllImport("geo")] public static extern geo_status geo_bounds(geo_point[] points, int count, ref geo_box bounds);
        [DllImport("geo")] public static extern geo_status geo_polygon_area(geo_point[] vertices, int count, ref double area);
        [DllImport("geo")] public static extern geo_status geo_polygon_contains(geo_point[] vertices, int vertex_count, geo_point[] points, int count, [Out, MarshalAs(UnmanagedType.LPArray, ArraySubType = UnmanagedType.U1)] bool[] inside);
        [DllImport("geo")] public static extern geo_status geo_nearest(geo_point[] sites, int site_count, geo_point[] points, int count, [Out] int[] nearest);
    }
}
