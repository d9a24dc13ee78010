#include <stdio.h>

#include "linked.h"

static int failures;

static void expect(const char* what, int got, int wanted) {
    printf("%s %s: %d, expected %d\n", got == wanted ? "ok    " : "FAILED", what, got, wanted);
    failures += got != wanted;
}

int main(void) {
    cudapack_config config = {{1, 1, 1}, {1, 1, 1}, 0, NULL};
    void* offset_address = NULL;
    int value = 0;

    expect("a device function from another file", run(0), 49);
    expect("initialised variables from another file", run(1), 121);
    expect("a write to one", set_gain(5), 0);
    expect("the variables after it", run(1), 135);
    expect("a template kernel from another file", run(2), -7);
    expect("dynamic parallelism", run(3), 23);

    if (linked_cudapack_variable(linked_cudapack_name_of_offset, &offset_address) || unlaunched(&config, offset_address) ||
        linked_cudapack_copy(&value, offset_address, sizeof value))
        puts(linked_cudapack_last_error());
    expect("a kernel that only the bindings launch", value, 25);
    return failures;
}
