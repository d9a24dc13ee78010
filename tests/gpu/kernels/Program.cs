// Launches kernels and uses the runtime. It is C# 6, apart from the spans.
using System;
using System.Linq;
using Shapes;

static class Program
{
    static int failures;

    static int Main()
    {
        if (!Gpu.IsAvailable)
        {
            Console.WriteLine(Gpu.Problem);
            return 1;
        }
        Gpu.Current = 0;
        Console.WriteLine($"{Gpu.Name(0)}, compute capability {Gpu.Capability(0)}, one of {Gpu.Count}");
        foreach (Action group in new Action[] { Launches, Arguments, DeviceVariables, Streams, Graphs, TwoPackages, Errors, Spans })
        {
            try { group(); } catch (Exception e) { Expect(e.ToString(), new[] { 0 }, 1); }
        }
        return failures;
    }

    static void Launches()
    {
        var plane = new Plane { flipped = true, normal = new Vector { x = 2, y = 1 }, offset = 0.5 };
        Vector[] points = Enumerable.Range(0, 1000).Select(i => new Vector { x = i, y = -1 }).ToArray();
        using (var input = new DeviceBuffer<Vector>(points))
        using (var output = new DeviceBuffer<double>(points.Length))
        {
            Kernels.distances(Dim3.Cover(points.Length, 128), 128, plane, input, output, points.Length);
            Expect("a derived class by value", output.Slice(998, 2).ToArray(), -1994.5, -1996.5);
        }
        using (var floats = new DeviceBuffer<float>(2))
        using (var longs = new DeviceBuffer<long>(new[] { 1L << 40, -2 }))
        {
            Kernels.project(1, 1, points[3], points[4], floats);
            Kernels.step(1, 2, floats, 0.5f);
            Expect("classes by value from another file, then an overload", floats.ToArray(), 13.5f, 0.5f);
            Kernels.multiply_long_3(1, 2, longs);
            Expect("a template instance", longs.ToArray(), 3L << 40, -6);
        }
    }

    static void Arguments()
    {
        using (var output = new DeviceBuffer<double>(10))
        using (var number = new DeviceBuffer<int>(1))
        {
            var odd = new Odd { tag = 5, value = 6.5, small = -7, row = new short[] { 0, 0, 8 } };
            Kernels.awkward(1, 1, true, new float4 { x = 2, w = 3 }, 4, odd, new __half2 { y = (__half)9.5f }, -10, output);
            Expect("awkward arguments", output.ToArray(), 1, 2, 3, 4, 5, 6.5, -7, 8, 9.5, -10);

            // Over 48 KiB needs permission, which the launcher asks for. Pascal has no more to give.
            int count = Gpu.Capability(0) >= 70 ? 15000 : 12000;
            Kernels.through_shared(new Dim3(1, 2), new Dim3(1, 1, 3), count * 4, null, number, count);
            Expect("shared memory and three dimensions", number.ToArray(), 32000000 + count - 1);
        }
    }

    static void DeviceVariables()
    {
        using (var values = new DeviceBuffer<float>(new float[] { 1, 1, 1, 1 }))
        {
            Variables.weights.CopyFrom(new float[] { 1, 2, 3, 4 });
            Kernels.weigh(1, 4, values);
            Variables.weights.CopyFrom(new float[] { 10, 10 });
            Kernels.weigh(1, 4, values);
            Expect("__constant__ data, changed between launches", values.ToArray(), 10, 20, 9, 16);
            Expect("a __device__ variable in a namespace", Variables.launches.ToArray(), 2);
        }
    }

    static void Streams()
    {
        using (CudaStream first = new CudaStream(), second = new CudaStream())
        using (CudaEvent start = new CudaEvent(), done = new CudaEvent())
        using (var pinned = new PinnedBuffer<int>(2))
        using (var device = new DeviceBuffer<int>(2))
        {
            pinned.CopyFrom(new[] { 1, 2 });
            start.Record(first);
            device.CopyFrom(pinned, first);
            Kernels.step(1, 2, 0, first, device);
            done.Record(first);
            second.Wait(done);
            int error = Native.add_ten_on(device, 2, second);
            pinned.CopyFrom(device, second);
            Kernels.step(1, 2, 0, second, pinned);
            second.Synchronize();
            Expect("two streams, pinned memory and a host function", pinned.ToArray().Concat(new[] { error }).ToArray(), 13, 14, 0);
            Expect("time between events", new[] { done.MillisecondsSince(start) > 0 }, true);
        }
    }

    static void Graphs()
    {
        using (var values = new DeviceBuffer<int>(1))
        {
            try { CudaGraph.Record(stream => { Kernels.step(1, 1, 0, stream, values); throw new TimeoutException(); }); }
            catch (TimeoutException) { }
            using (CudaGraph graph = CudaGraph.Record(stream =>
            {
                for (int i = 0; i < 50; i++) Kernels.step(1, 1, 0, stream, values);
                Native.add_ten_on(values, 1, stream);
            }))
            {
                Expect("recording runs nothing", values.ToArray(), 0);
                graph.Launch();
                graph.Launch();
                Expect("a graph replayed twice", values.ToArray(), 120);
            }
        }
    }

    static void TwoPackages()
    {
        using (var stream = new CudaStream())
        using (var values = new DeviceBuffer<int>(1))
        {
            var borrowed = Other.DeviceBuffer<int>.Borrow(values.Address, values.Length);
            Kernels.step(1, 1, 0, stream, values);
            Other.Kernels.step(1, 1, 0, Other.CudaStream.Borrow(stream.Handle), borrowed);
            Kernels.step(1, 1, 0, stream, values);
            Expect("same-named kernels of two packages on one buffer", borrowed.ToArray(), 902);
            borrowed.Dispose();
            Expect("the buffer outlives its view", values.ToArray(), 902);
        }
    }

    static void Errors()
    {
        using (var values = new DeviceBuffer<int>(1))
        {
            Expect("a block that is too large", new[] { Code(() => Kernels.step(1, 5000, values)) != 0 }, true);
            Expect("too much memory", new[] { Code(() => new DeviceBuffer<byte>(1L << 50)) }, 2);
            Expect("no error is left for the library's own code", new[] { Native.add_ten_on(values, 1, default(CUstream_st)) }, 0);
        }
    }

    static void Spans()
    {
#if NET8_0_OR_GREATER
        using var pinned = new PinnedBuffer<int>(2);
        using var values = new DeviceBuffer<int>(stackalloc int[] { 1, 2 });
        long before = 0;
        for (int i = 0; i < 101; i++)
        {
            if (i == 1) before = GC.GetAllocatedBytesForCurrentThread();
            Kernels.step(1, 2, values);
            values.CopyTo(pinned.Span);
        }
        long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
        Expect("spans", pinned.Span.ToArray(), 102, 103);
        Expect("bytes allocated by launches and copies", new[] { allocated }, 0);
#endif
    }

    static int Code(Action action)
    {
        try { action(); } catch (CudaException e) { Console.WriteLine("       " + e.Message); return e.Code; }
        return 0;
    }

    static void Expect<T>(string what, T[] got, params T[] wanted)
    {
        bool right = got.SequenceEqual(wanted);
        Console.WriteLine(right ? "ok     " + what : $"FAILED {what}: {string.Join(" ", got)}, expected {string.Join(" ", wanted)}");
        if (!right) failures++;
    }
}
