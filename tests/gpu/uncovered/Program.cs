using System;
using Thor;

Console.WriteLine(Gpu.Problem);
try { Kernels.nothing(1, 1); } catch (CudaException e) { Console.WriteLine(e.Message); }
