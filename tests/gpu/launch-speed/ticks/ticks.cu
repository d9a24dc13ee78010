__global__ void tick(long* count, int by) { *count += by; }

extern "C" void launch_from_cpp(int times, long* count, cudaStream_t stream) {
    for (int i = 0; i < times; i++) tick<<<1, 1, 0, stream>>>(count, 1);
}
