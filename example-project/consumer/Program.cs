// Calls the Acme.Geo package and checks each result against the CPU. Also compiles with mcs.
using System;
using System.Linq;
using Acme.Geo;

static class Program
{
    // A quarter turn, doubled, then shifted. With whole coordinates every result is exact.
    static readonly geo_affine Map = new geo_affine { xy = -2, yx = 2, shift = Point(10, 20) };

    static int failures;

    static int Main()
    {
        var box = new geo_box { min = Point(0, 0), max = Point(4, 3) };
        Check("geo_apply", Native.geo_apply(Map, Point(3, 4)).Equals(Point(2, 26)));
        Check("geo_box_contains", Native.geo_box_contains(box, Point(4, 1)) && !Native.geo_box_contains(box, Point(5, 1)));
        Check("error codes", Native.geo_bounds(new geo_point[1], 0, ref box) == geo_status.GEO_INVALID_ARGUMENT);

        var random = new Random(1);
        geo_point[] points =
            Enumerable.Range(0, 100000).Select(i => Point(random.Next(-900, 900), random.Next(-700, 800))).ToArray();
        geo_status status = Native.geo_bounds(points, points.Length, ref box);
        if (status == geo_status.GEO_NO_GPU)
        {
            Console.WriteLine("The GPU checks did not run: " + Native.geo_status_text(status) + ".");
        }
        else
        {
            Check("geo_bounds", status, box.min.Equals(Point(points.Min(p => p.x), points.Min(p => p.y)))
                && box.max.Equals(Point(points.Max(p => p.x), points.Max(p => p.y))));
            CheckOnGpu(points);
        }
        return failures == 0 ? 0 : 1;
    }

    static void CheckOnGpu(geo_point[] points)
    {
        geo_point[] expected = points.Select(p => Point(10 - 2 * p.y, 20 + 2 * p.x)).ToArray();
        geo_point[] mapped = points.ToArray();
        geo_status status = Native.geo_transform(Map, mapped, mapped.Length);
        Check("geo_transform", status, mapped.SequenceEqual(expected));

        // A diamond whose edges pass between the whole coordinates.
        const float radius = 500.5f;
        geo_point[] diamond = { Point(radius, 0), Point(0, radius), Point(-radius, 0), Point(0, -radius) };
        double area = 0;
        status = Native.geo_polygon_area(diamond, diamond.Length, ref area);
        Check("geo_polygon_area", status, area == 2.0 * radius * radius);

        var inside = new bool[points.Length];
        status = Native.geo_polygon_contains(diamond, diamond.Length, points, points.Length, inside);
        Check("geo_polygon_contains", status, inside.SequenceEqual(points.Select(p => Math.Abs(p.x) + Math.Abs(p.y) < radius)));

        geo_point[] sites = points.Take(300).ToArray();
        var nearest = new int[points.Length];
        status = Native.geo_nearest(sites, sites.Length, points, points.Length, nearest);
        Check("geo_nearest", status, nearest.SequenceEqual(points.Select(p => Nearest(sites, p))));

        // A kernel needs no host function: C# can launch it on memory that stays on the GPU.
        using (var buffer = new DeviceBuffer<geo_point>(points))
        {
            Kernels.geo_transform_kernel(Dim3.Cover(points.Length, 256), 256, Map, buffer, points.Length);
            Check("geo_transform_kernel", buffer.ToArray().SequenceEqual(expected));
        }
    }

    static int Nearest(geo_point[] sites, geo_point p)
    {
        float[] squared = Array.ConvertAll(sites, s => (s.x - p.x) * (s.x - p.x) + (s.y - p.y) * (s.y - p.y));
        return Array.IndexOf(squared, squared.Min());
    }

    static geo_point Point(float x, float y) => new geo_point { x = x, y = y };

    static void Check(string name, geo_status status, bool right) =>
        Check(name + " (" + Native.geo_status_text(status) + ")", status == geo_status.GEO_OK && right);

    static void Check(string name, bool right)
    {
        Console.WriteLine((right ? "ok      " : "FAILED  ") + name);
        if (!right) failures++;
    }
}
