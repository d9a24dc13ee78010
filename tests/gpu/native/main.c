#include <stdio.h>

#include "kernel.h"

int main(void) {
    char name[256] = "";
    int capability = -1, ran = architecture();
    if (kernel_cudapack_describe_device(0, name, sizeof name, &capability)) puts(kernel_cudapack_last_error());
    printf("code for %d ran on the %s, which is %d\n", ran, name, capability);
    return ran != capability;
}
