/* Loads, calls and unloads each library 100 times, while the other stays loaded. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>

#define EXPECT(holds) \
    if (!(holds)) return printf("%s, round %d: line %d failed, with %d\n", moving, round, __LINE__, got), 1

typedef int (*Advance)(void);

static int exercise(const char* moving, const char* guard, int step, const char* staying, int other_step) {
    int round = 0, got = 0;
    long heap = 0, device = 0;
    /* Global, so that its symbols would capture the other's calls if anything let them. */
    void* resident = dlopen(staying, RTLD_NOW | RTLD_GLOBAL);
    EXPECT(resident || puts(dlerror()) < 0);
    long (*free_device_bytes)(void) = (long (*)(void))dlsym(resident, "free_device_bytes");

    for (round = 1; round <= 100; round++) {
        void* library = dlopen(moving, RTLD_NOW);
        EXPECT(library || puts(dlerror()) < 0);
        EXPECT((got = ((Advance)dlsym(library, "advance"))()) == step);
        EXPECT((got = ((Advance)dlsym(resident, "advance"))()) == round * other_step);
        ((void (*)(int*))dlsym(library, guard))(&got);
        EXPECT(got == 1);
        EXPECT(!dlclose(library) && !dlopen(moving, RTLD_NOW | RTLD_NOLOAD));
        if (round == 10) heap = mallinfo2().uordblks, device = free_device_bytes();
    }
    printf("%s: 100 rounds; each of the last 90 cost %ld bytes of heap and %ld of GPU memory\n", moving,
           ((long)mallinfo2().uordblks - heap) / 90, (device - free_device_bytes()) / 90);
    return dlclose(resident);
}

int main(void) {
    return exercise("./libone.so", "one_cudapack_try_fail", 1, "./libtwo.so", 2) ||
           exercise("./libtwo.so", "two_cudapack_try_fail", 2, "./libone.so", 1);
}
