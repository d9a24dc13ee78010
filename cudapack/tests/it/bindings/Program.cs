// Uses each kind of thing that bindings offer. It prints what went wrong, then "done".
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Demo;
using static Demo.Native;

static class Program
{
    [DllImport("demo.dll", EntryPoint = "byte_length")] static extern long HandWritten(string text);

    static void Main()
    {
        Library.AnswerTo("demo.dll");
        Expect(HandWritten("abc") == 3);

        Expect(LIMIT == 64 && GREETING == "hello" && SCALE == 0.1f && (int)Unused.UNUSED_SECOND == 9 && (short)Mode.Off == -1);
        Expect(twice(4) == 8 && twice(0.25) == 0.5 && area(new Shape { side = 3 }) == 9);
        Expect(from_c(new reserved { @class = 4, @new = true }) == 5);

        Counter counter = counter_new(5);
        Expect(counter_next(counter) == 5 && counter_next(counter) == 6);
        counter_free(counter);

        Expect(byte_length("héllo") == 6 && byte_length((string)null) == 1000 && byte_length(new byte[] { 1, 2, 0 }) == 2);
        Expect(greeting() == "héllo" && greeting() == "héllo");
        var named = new Named { name = "é", mode = Mode.Off, @in = 1, type = 2 };
        rename_it(ref named);
        Expect(named.name.ToString() == "é off");
        Expect(Throws<ArgumentException>(() => named.name = new string('x', 20)) != null);
        Expect(Throws<IndexOutOfRangeException>(() => named.name[20] = 0) != null);
        Expect(visit((name, value, user) => name == "hé" && value == 7 && user == (IntPtr)3, (IntPtr)3));
        Expect(!visit((name, value, user) => false, IntPtr.Zero));

        var shorts = new short[2];
        fill(shorts, 3, 1);
        Expect(shorts.SequenceEqual(new short[] { 257, 1 }));
        Expect(sum(new[] { 1, 2, 3 }, 3) == 6 && sum(new int[0], 0) == 0 && sum(IntPtr.Zero, 0) == -1 && sum((int[])null, 0) == -1);

        Halves();
        Alignment();

        Expect(Throws<NativeException>(() => fail(1)) == "bad é");
        Expect(Throws<NativeException>(() => fail(2)).Contains("not a std::exception"));
        Expect(fail(0) == 9);
        if (!Gpu.IsAvailable)
        {
            string cause = Gpu.Problem.Substring(Gpu.Problem.IndexOf(' ') + 1);
            Expect(Throws<NativeException>(() => fail(3)).StartsWith("no luck") && Throws<NativeException>(() => fail(3)).EndsWith(cause));
            Expect(Throws<CudaException>(() => new DeviceBuffer<bool>(4)) == Gpu.Problem);
            Expect(Throws<CudaException>(() => Kernels.measure(1, new Dim3(2, 2), new Shape(), areas: null, twice: true, block_: 0)) == Gpu.Problem);
            Expect(Throws<CudaException>(() => Kernels.repeat_double_3(1, 1, 0, null, @out: null, value: 1)) == Gpu.Problem);
            Expect(Throws<CudaException>(() => Kernels.copy_half(1, 1, from: null, to: null)) == Gpu.Problem);
            Expect(Throws<CudaException>(() => Kernels.clear(1, 1, floats: default(DevicePtr<float>))) == Gpu.Problem);
            Expect(Throws<CudaException>(() => Variables.factors.CopyFrom(new float[4])) == Gpu.Problem);
            Expect(Throws<CudaException>(() => Variables.current.CopyFrom(new Named[1])) == Gpu.Problem);
        }
        Expect(KernelNames.plain_kernel == "plain_kernel" && KernelNames.clear_int32_ptr == "_Z5clearPi");

        DeviceBuffer<bool> view = DeviceBuffer<bool>.Borrow((IntPtr)4096, 10), slice = view.Slice(3, 7);
        Expect(slice.Address == (IntPtr)4099 && slice.ByteLength == 7);
        Expect(Throws<ArgumentException>(() => slice.CopyFrom(new bool[8])) != null);
        Expect(Throws<ArgumentOutOfRangeException>(() => view.Slice(3, 8)) != null);
        view.Dispose();
        Expect(Throws<ObjectDisposedException>(() => fill(slice, 0, 0)) != null);
#if SPANS
        Spans();
#endif
        Console.WriteLine("done");
    }

    // The conversions must round as CUDA's own do.
    static void Halves()
    {
        var random = new Random(1);
        float[] edges = { 0, -0f, 1e-8f, 2.9802322e-8f, 6e-5f, 65504, 65519.9f, 65520, 1 + 1 / 2048f, 1e-40f, float.MaxValue, float.NegativeInfinity };
        foreach (float value in edges.Concat(Enumerable.Range(0, 20000).Select(i => (float)((random.NextDouble() - 0.5) * Math.Pow(2, random.Next(-30, 20))))))
        {
            __half half = narrow(value);
            Expect(((__half)value).__x == half.__x && half == widen(half) && ((__nv_bfloat16)value).__x == narrow_brain(value).__x);
        }
        __half2 swapped = swap_halves(5, new __half2 { x = (__half)1, y = (__half)2 });
        Expect(swapped.x == 2 && swapped.y == 1);
    }

    // Arrays of varying length in between put some of these at addresses that 16 does not divide.
    static void Alignment()
    {
        for (int i = 0; i < 16; i++)
        {
            GC.KeepAlive(new long[i]);
            float4[] vectors = { new float4 { x = 1, w = 2 }, new float4 { y = 3 } };
            add_vectors(vectors, vectors, 2);
            Expect(vectors[0].x == 2 && vectors[0].w == 3 && vectors[1].y == 4);
        }
    }

#if SPANS
    static void Spans()
    {
        Span<int> values = stackalloc int[] { 1, 2, 3, 4 };
        var named = new Named { name = "abc" };
        Expect(sum(values.Slice(1), 2) == 5 && sum((ReadOnlySpan<int>)values, 4) == 10 && byte_length(named.name.AsSpan()) == 3);
        Expect((Half)narrow(1.5f) == (Half)1.5f);

        var array = new int[4];
        long before = 0;
        for (int pass = 0; pass < 2; pass++)
        {
            before = GC.GetAllocatedBytesForCurrentThread();
            sum(array, 4);
            fill(array, 4, 0);
            byte_length("text");
            rename_it(ref named);
            area(new Shape());
        }
        Expect(GC.GetAllocatedBytesForCurrentThread() == before);
    }
#endif

    static string Throws<T>(Action action) where T : Exception
    {
        try { action(); } catch (T exception) { return exception.Message; }
        return null;
    }

    static void Expect(bool holds, [CallerLineNumber] int line = 0)
    {
        if (!holds) Console.WriteLine("failed on line " + line);
    }
}
