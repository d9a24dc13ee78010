    /// <summary>The size of a grid or a block. A number converts to one.</summary>
    public struct Dim3
    {
        public readonly uint X, Y, Z;

        public Dim3(long x, long y = 1, long z = 1)
        {
            X = checked((uint)x);
            Y = checked((uint)y);
            Z = checked((uint)z);
        }

        public static implicit operator Dim3(int x) => new Dim3(x);
        public static implicit operator Dim3(long x) => new Dim3(x);

        /// <summary>The smallest grid of such blocks that has a thread for each item.</summary>
        public static Dim3 Cover(Dim3 items, Dim3 block) =>
            new Dim3(Blocks(items.X, block.X), Blocks(items.Y, block.Y), Blocks(items.Z, block.Z));

        // CUDA refuses an empty grid.
        static long Blocks(long items, long block) => items == 0 ? 1 : (items + block - 1) / block;
    }

    /// <summary>The machine's GPUs. The current one is chosen for each thread, and shared with other CUDA libraries.</summary>
    public static class Gpu
    {
        /// <summary>Why the library cannot run kernels here, with the remedy. Null if it can.</summary>
        public static string Problem => Library.Problem ?? (Interop.check() == 0 ? null : Interop.LastError());

        public static bool IsAvailable => Problem == null;

        /// <summary>How many there are. 0 without a driver.</summary>
        public static int Count
        {
            get
            {
                int count;
                Library.Require();
                return Interop.device_count(out count) == 0 ? count : 0;
            }
        }

        public static int Current
        {
            get
            {
                int device;
                Library.Require();
                Interop.Check(Interop.get_device(out device));
                return device;
            }
            set
            {
                Library.Require();
                Interop.Check(Interop.set_device(value));
            }
        }

        public static string Name(int device)
        {
            byte[] name = new byte[256];
            Describe(device, name);
            return Interop.Text(name);
        }

        /// <summary>The compute capability, as 86 for 8.6.</summary>
        public static int Capability(int device) => Describe(device, new byte[1]);

        /// <summary>Waits for everything queued on the current GPU, and throws if a kernel failed.</summary>
        public static void Synchronize()
        {
            Library.Require();
            Interop.Check(Interop.synchronize());
        }

        static int Describe(int device, byte[] name)
        {
            int capability;
            Library.Require();
            Interop.Check(Interop.describe_device(device, name, name.Length, out capability));
            return capability;
        }
    }

    /// <summary>A stream, an event or a graph.</summary>
    public abstract class CudaObject : IDisposable
    {
        IntPtr handle;
        int disposed;

        internal CudaObject() { Library.Require(); }

        /// <summary>CUDA's own handle, for another library.</summary>
        public IntPtr Handle
        {
            get
            {
                if (disposed != 0) throw new ObjectDisposedException(GetType().Name);
                return handle;
            }
            internal set { handle = value; }
        }

        public void Dispose()
        {
            if (global::System.Threading.Interlocked.Exchange(ref disposed, 1) == 0) Destroy(handle);
        }

        internal abstract void Destroy(IntPtr handle);
    }

    /// <summary>A queue of work that runs in order, alongside other streams. Wherever one is asked for, null is the default stream.</summary>
    public sealed class CudaStream : CudaObject
    {
        readonly bool borrowed;

        public CudaStream()
        {
            IntPtr handle;
            Interop.Check(Interop.stream_create(out handle));
            Handle = handle;
        }

        CudaStream(IntPtr handle)
        {
            Handle = handle;
            borrowed = true;
        }

        /// <summary>A view of a stream that something else owns.</summary>
        public static CudaStream Borrow(IntPtr handle) => new CudaStream(handle);

        /// <summary>Waits for everything queued here, and throws if a kernel failed.</summary>
        public void Synchronize() => Interop.Check(Interop.stream_synchronize(Handle));

        /// <summary>Makes later work on this stream wait for an event.</summary>
        public void Wait(CudaEvent e) => Interop.Check(Interop.stream_wait(Handle, e.Handle));

        internal static IntPtr HandleOf(CudaStream stream) => stream == null ? IntPtr.Zero : stream.Handle;

        internal override void Destroy(IntPtr handle)
        {
            if (!borrowed) Interop.stream_destroy(handle);
        }
    }

    /// <summary>A point in a stream, to wait for or to time.</summary>
    public sealed class CudaEvent : CudaObject
    {
        public CudaEvent()
        {
            IntPtr handle;
            Interop.Check(Interop.event_create(out handle));
            Handle = handle;
        }

        public void Record(CudaStream stream = null) => Interop.Check(Interop.event_record(Handle, CudaStream.HandleOf(stream)));

        public void Synchronize() => Interop.Check(Interop.event_synchronize(Handle));

        /// <summary>Waits for this event, and gives the GPU's time since an earlier one.</summary>
        public float MillisecondsSince(CudaEvent start)
        {
            float milliseconds;
            Synchronize();
            Interop.Check(Interop.event_elapsed(out milliseconds, start.Handle, Handle));
            return milliseconds;
        }

        internal override void Destroy(IntPtr handle) => Interop.event_destroy(handle);
    }

    /// <summary>Launches and copies that were recorded once, to be replayed with one call.</summary>
    public sealed class CudaGraph : CudaObject
    {
        CudaGraph(IntPtr handle) { Handle = handle; }

        /// <summary>
        /// Records, without running, what <paramref name="work"/> queues on the stream that it is given.
        /// Arguments are fixed as they are now, and buffers must outlive the graph.
        /// </summary>
        public static CudaGraph Record(Action<CudaStream> work)
        {
            using (CudaStream stream = new CudaStream())
            {
                IntPtr graph;
                Interop.Check(Interop.graph_begin(stream.Handle));
                try
                {
                    work(stream);
                }
                catch
                {
                    if (Interop.graph_end(stream.Handle, out graph) == 0) Interop.graph_destroy(graph);
                    throw;
                }
                Interop.Check(Interop.graph_end(stream.Handle, out graph));
                return new CudaGraph(graph);
            }
        }

        /// <summary>Queues everything that was recorded.</summary>
        public void Launch(CudaStream stream = null) => Interop.Check(Interop.graph_launch(Handle, CudaStream.HandleOf(stream)));

        internal override void Destroy(IntPtr handle) => Interop.graph_destroy(handle);
    }

    internal static partial class Interop
    {
        /// <summary>What comes before a kernel's arguments in its frame.</summary>
        internal struct Head
        {
            readonly ulong kernel;
            readonly Dim3 grid, block;
            readonly long sharedBytes;
            readonly IntPtr stream;

            internal Head(ulong kernel, Dim3 grid, Dim3 block, int sharedBytes, CudaStream stream)
            {
                if (sharedBytes < 0) throw new ArgumentOutOfRangeException(nameof(sharedBytes));
                this.kernel = kernel;
                this.grid = grid;
                this.block = block;
                this.sharedBytes = sharedBytes;
                this.stream = CudaStream.HandleOf(stream);
            }
        }

#if CUDAPACK_SPANS
        // A frame is on the stack, so it needs no pinning.
        internal static unsafe void Launch<T>(ref T frame) where T : struct
        {
            Library.Require();
            Check(launch_frame((IntPtr)Unsafe.AsPointer(ref frame)));
        }
#else
        static class Staged<T>
        {
            [ThreadStatic] internal static T[] Frame;
        }

        internal static void Launch<T>(ref T frame) where T : struct
        {
            Library.Require();
            T[] staged = Staged<T>.Frame ?? (Staged<T>.Frame = new T[1]);
            staged[0] = frame;
            using (Pin pin = new Pin(staged, IntPtr.Zero)) Check(launch_frame(pin.Address));
        }
#endif
    }
