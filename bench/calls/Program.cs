// Times calls through the generated bindings beside the same calls declared by hand.
using System;
using System.Diagnostics;
using System.Runtime.InteropServices;
using Calls;

static unsafe class Program
{
    const int Times = 2_000_000, WarmUp = 40, Rounds = 60;
    static readonly int[] Values = { 1 };

    [DllImport("calls")] static extern int add(int a, int b);
    [DllImport("calls")] static extern int first(int* values);
    [DllImport("calls", EntryPoint = "first")] static extern int FirstOf(int[] values);
    [DllImport("calls")] static extern int quadrant(Point point);
    [DllImport("calls")] static extern byte differ(byte a, int b);
    [DllImport("calls", EntryPoint = "differ")]
    [return: MarshalAs(UnmanagedType.U1)]
    static extern bool Differ([MarshalAs(UnmanagedType.U1)] bool a, int b);

    // Each loop gives a sum, which keeps it from being optimised away and shows that the ways agree.
    static readonly (string Name, Func<int>[] Ways)[] Rows =
    {
        ("`int add(int, int)`", new Func<int>[]
        {
            () => { int s = 0; for (int i = 0; i < Times; i++) s += Native.add(i, 1); return s; },
            () => { int s = 0; for (int i = 0; i < Times; i++) s += add(i, 1); return s; },
        }),
        ("`bool differ(bool, int)`", new Func<int>[]
        {
            () => { int s = 0; for (int i = 0; i < Times; i++) s += Native.differ(true, i) ? 1 : 0; return s; },
            () => { int s = 0; for (int i = 0; i < Times; i++) s += differ(1, i); return s; },
            () => { int s = 0; for (int i = 0; i < Times; i++) s += Differ(true, i) ? 1 : 0; return s; },
        }),
        ("`int first(const int*)`, an array", new Func<int>[]
        {
            () => { int s = 0; for (int i = 0; i < Times; i++) s += Native.first(Values); return s; },
            () => { int s = 0; for (int i = 0; i < Times; i++) fixed (int* p = Values) s += first(p); return s; },
            () => { int s = 0; for (int i = 0; i < Times; i++) s += FirstOf(Values); return s; },
        }),
        ("`int quadrant(Point)`", new Func<int>[]
        {
            () => { int s = 0; var p = new Point { x = -1 }; for (int i = 0; i < Times; i++) s += Native.quadrant(p); return s; },
            () => { int s = 0; var p = new Point { x = -1 }; for (int i = 0; i < Times; i++) s += quadrant(p); return s; },
        }),
    };

    static void Main()
    {
        Console.WriteLine($".NET {Environment.Version}; nanoseconds a call, in the fastest of {Rounds} rounds of {Times}\n");
        Console.WriteLine("| Function | Generated, with its guard | By hand, blittable | By hand, marshalled |\n|---|---|---|---|");
        foreach (var (name, ways) in Rows)
        {
            var fastest = new double?[3];
            int expected = ways[0]();
            for (int round = -WarmUp; round < Rounds; round++)
            {
                for (int way = 0; way < ways.Length; way++)
                {
                    long start = Stopwatch.GetTimestamp();
                    if (ways[way]() != expected) throw new InvalidOperationException($"the ways of calling {name} disagree");
                    double each = Stopwatch.GetElapsedTime(start).TotalNanoseconds / Times;
                    if (round >= 0) fastest[way] = Math.Min(each, fastest[way] ?? each);
                }
            }
            Console.WriteLine($"| {name} | {fastest[0]:F2} | {fastest[1]:F2} | {fastest[2]:F2} |");
        }
    }
}
