// Times 1,000 short kernels: launched from C++, launched from C#, and replayed as a graph.
// The figures are printed and not judged; the case fails only if a kernel did not run.
using System;
using System.Diagnostics;
using System.Linq;
using Ticks;

const int Launches = 1000, WarmUp = 100, Rounds = 201;
using var stream = new CudaStream();
using var count = new DeviceBuffer<long>(1);
void FromCSharp(CudaStream on)
{
    for (int i = 0; i < Launches; i++) Kernels.tick(1, 1, 0, on, count, 1);
}
using var graph = CudaGraph.Record(FromCSharp);

(string Name, Action Queue)[] ways =
{
    ("`<<<>>>` from C++", () => Native.launch_from_cpp(Launches, count, stream)),
    ("`Kernels.tick` from C#", () => FromCSharp(stream)),
    ("`CudaGraph.Launch` from C#", () => graph.Launch(stream)),
};
var samples = ways.Select(_ => new (double Queued, double Done, long Allocated)[Rounds]).ToArray();
for (int round = -WarmUp; round < Rounds; round++)
{
    for (int way = 0; way < ways.Length; way++)
    {
        long allocated = GC.GetAllocatedBytesForCurrentThread(), start = Stopwatch.GetTimestamp();
        ways[way].Queue();
        double queued = Stopwatch.GetElapsedTime(start).TotalMicroseconds;
        stream.Synchronize();
        double done = Stopwatch.GetElapsedTime(start).TotalMicroseconds;
        if (round >= 0) samples[way][round] = (queued, done, GC.GetAllocatedBytesForCurrentThread() - allocated);
    }
}

double Median(System.Collections.Generic.IEnumerable<double> values) => values.Order().ElementAt(Rounds / 2) / Launches;
Console.WriteLine($"{Gpu.Name(0)}, .NET {Environment.Version}; the median of {Rounds} rounds of {Launches} kernels\n");
Console.WriteLine("| Way | µs to queue a kernel | µs a kernel, until done | Bytes allocated |\n|---|---|---|---|");
foreach (var (way, taken) in ways.Zip(samples))
{
    double queued = Median(taken.Select(s => s.Queued)), done = Median(taken.Select(s => s.Done));
    Console.WriteLine($"| {way.Name} | {queued:F3} | {done:F3} | {taken.Sum(s => s.Allocated)} |");
}
return count.ToArray()[0] == (long)Launches * ways.Length * (WarmUp + Rounds) ? 0 : 1;
