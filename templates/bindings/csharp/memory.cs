    /// <summary>
    /// Memory that the GPU can reach. Only <see cref="Dispose"/> frees it: the garbage collector
    /// cannot know whether a kernel, a graph or a struct still holds its address.
    /// </summary>
    public abstract class GpuMemory : IDisposable
    {
        readonly IntPtr address;
        readonly GpuMemory owner;
        int disposed;

        internal GpuMemory(IntPtr address, long byteLength, GpuMemory owner)
        {
            this.address = address;
            this.owner = owner;
            ByteLength = byteLength;
        }

        /// <summary>The address, for a pointer field of a struct or for another library.</summary>
        public IntPtr Address
        {
            get
            {
                for (GpuMemory memory = this; memory != null; memory = memory.owner)
                    if (memory.disposed != 0) throw new ObjectDisposedException(GetType().Name);
                return address;
            }
        }

        public long ByteLength { get; }

        /// <summary>Waits for the GPU and frees the memory, unless it is borrowed.</summary>
        public void Dispose()
        {
            // A failure here would hide the exception that is unwinding, and the next call reports it anyway.
            if (global::System.Threading.Interlocked.Exchange(ref disposed, 1) == 0 && address != IntPtr.Zero) Free(address);
        }

        /// <summary>Queues setting every byte to zero.</summary>
        public void Clear(CudaStream stream = null)
        {
            if (ByteLength > 0) Interop.Check(Interop.clear(Address, ByteLength, CudaStream.HandleOf(stream)));
        }

        internal abstract void Free(IntPtr address);

        internal static IntPtr AddressOf(GpuMemory memory) => memory == null ? IntPtr.Zero : memory.Address;
    }

    /// <summary>
    /// Elements that the GPU can reach. A copy to or from managed memory waits for the work that is
    /// queued, on any stream. The source of a copy must fit its destination.
    /// </summary>
    public abstract class GpuMemory<T> : GpuMemory where T : struct
    {
        internal static readonly int ElementSize = Interop.SizeOf<T>();

        internal GpuMemory(IntPtr address, long length, GpuMemory owner) : base(address, BytesOf(length), owner)
        {
            Length = length;
        }

        public long Length { get; }

        /// <summary>A view of some of the elements, which lasts as long as this buffer.</summary>
        public DeviceBuffer<T> Slice(long start, long length)
        {
            if (start < 0 || start > Length) throw new ArgumentOutOfRangeException(nameof(start));
            if (length > Length - start) throw new ArgumentOutOfRangeException(nameof(length));
            return new DeviceBuffer<T>(new IntPtr(Address.ToInt64() + BytesOf(start)), length, this);
        }

        public void CopyFrom(T[] source)
        {
            using (Interop.Pin pin = new Interop.Pin(source, IntPtr.Zero)) Copy(Address, Length, pin.Address, source.Length);
        }

        public void CopyTo(T[] destination)
        {
            using (Interop.Pin pin = new Interop.Pin(destination, IntPtr.Zero)) Copy(pin.Address, destination.Length, Address, Length);
        }

        /// <summary>Queues a copy from another buffer. A graph can record it.</summary>
        public void CopyFrom(GpuMemory<T> source, CudaStream stream = null)
        {
            long bytes = Fit(Length, source.Length);
            if (bytes > 0) Interop.Check(Interop.copy_async(Address, source.Address, bytes, CudaStream.HandleOf(stream)));
        }

        public T[] ToArray()
        {
            T[] values = new T[Length];
            CopyTo(values);
            return values;
        }
#if CUDAPACK_SPANS

        public unsafe void CopyFrom(ReadOnlySpan<T> source)
        {
            fixed (T* first = source) Copy(Address, Length, (IntPtr)first, source.Length);
        }

        public unsafe void CopyTo(Span<T> destination)
        {
            fixed (T* first = destination) Copy((IntPtr)first, destination.Length, Address, Length);
        }
#endif

        static void Copy(IntPtr to, long room, IntPtr from, long length)
        {
            long bytes = Fit(room, length);
            if (bytes > 0) Interop.Check(Interop.copy(to, from, bytes));
        }

        static long Fit(long room, long length)
        {
            if (length > room) throw new ArgumentException("There is room for " + room + " elements, not " + length + ".");
            return BytesOf(length);
        }

        internal static long BytesOf(long length)
        {
            if (length < 0 || length > long.MaxValue / ElementSize) throw new ArgumentOutOfRangeException(nameof(length));
            return length * ElementSize;
        }

        internal static IntPtr Allocate(long length, bool pinned)
        {
            long bytes = BytesOf(length);
            IntPtr address = IntPtr.Zero;
            Library.Require();
            if (bytes > 0) Interop.Check(pinned ? Interop.alloc_pinned(out address, bytes) : Interop.alloc(out address, bytes));
            return address;
        }
    }

    /// <summary>An array in the current GPU's memory.</summary>
    public sealed class DeviceBuffer<T> : GpuMemory<T> where T : struct
    {
        readonly bool borrowed;

        /// <summary>Allocates elements that are all zero.</summary>
        public DeviceBuffer(long length) : base(Allocate(length, false), length, null) { Clear(); }

        /// <summary>Allocates a copy of the values.</summary>
        public DeviceBuffer(T[] values) : base(Allocate(values.Length, false), values.Length, null) { CopyFrom(values); }
#if CUDAPACK_SPANS

        /// <summary>Allocates a copy of the values.</summary>
        public DeviceBuffer(ReadOnlySpan<T> values) : base(Allocate(values.Length, false), values.Length, null) { CopyFrom(values); }
#endif

        internal DeviceBuffer(IntPtr address, long length, GpuMemory owner) : base(address, length, owner) { borrowed = true; }

        /// <summary>A view of memory that something else owns, such as another package's buffer.</summary>
        public static DeviceBuffer<T> Borrow(IntPtr address, long length)
        {
            Library.Require();
            return new DeviceBuffer<T>(address, length, null);
        }

        internal override void Free(IntPtr address)
        {
            if (!borrowed) Interop.free(address);
        }
    }

    /// <summary>An array in page-locked host memory, which kernels can use and streams can copy while the CPU works.</summary>
    public sealed class PinnedBuffer<T> : GpuMemory<T> where T : struct
    {
        /// <summary>Allocates elements that are all zero.</summary>
        public PinnedBuffer(long length) : base(Allocate(length, true), length, null)
        {
            for (long at = 0; at < ByteLength; at += Interop.Zeros.Length)
            {
                int count = (int)global::System.Math.Min(Interop.Zeros.Length, ByteLength - at);
                Marshal.Copy(Interop.Zeros, 0, new IntPtr(Address.ToInt64() + at), count);
            }
        }
#if CUDAPACK_SPANS

        /// <summary>The elements themselves. Synchronize before reading what the GPU writes.</summary>
        public unsafe Span<T> Span => new Span<T>((void*)Address, checked((int)Length));
#endif

        internal override void Free(IntPtr address) => Interop.free_pinned(address);
    }

    internal static partial class Interop
    {
        internal static readonly byte[] Zeros = new byte[4096];

        // Marshal.SizeOf is wrong for bool and char. Pinning also refuses a type that holds references.
        internal static int SizeOf<T>()
        {
            T[] pair = new T[2];
            using (Pin pin = new Pin(pair, IntPtr.Zero))
                return (int)(Marshal.UnsafeAddrOfPinnedArrayElement(pair, 1).ToInt64() - pin.Address.ToInt64());
        }

        internal static DeviceBuffer<T> Variable<T>(string name, long length) where T : struct
        {
            IntPtr address;
            Library.Require();
            Check(variable(Terminated(name), out address));
            return DeviceBuffer<T>.Borrow(address, length);
        }
    }
