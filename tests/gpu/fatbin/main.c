/* Loads the .fatbin with the driver alone, and runs a kernel from each of its two files. */
#include <dlfcn.h>
#include <stdio.h>

#include "module.h"

/* Every argument here is an integer or a pointer. */
#define CALL(name, ...) \
    if ((error = ((int (*)())dlsym(driver, #name))(__VA_ARGS__))) return printf(#name " gave error %d\n", error), 1

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *module, *set_kernel, *scale_kernel, *address;
    int error, value = 7;
    void* arguments[] = {&address, &value};
    if (!driver) return puts(dlerror()), 1;

    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoad, &module, "module.fatbin");
    CALL(cuModuleGetFunction, &set_kernel, module, module_cudapack_name_of_set);
    CALL(cuModuleGetFunction, &scale_kernel, module, module_cudapack_name_of_scale_6);
    CALL(cuMemAlloc_v2, &address, sizeof value);
    CALL(cuLaunchKernel, set_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    CALL(cuLaunchKernel, scale_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    CALL(cuMemcpyDtoH_v2, &value, address, sizeof value);
    printf("%d, expected 42\n", value);
    return value != 42;
}
