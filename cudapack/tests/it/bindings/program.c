/* Valid as C89 and as C++. */
#include <stdio.h>
#include <string.h>

#include "demo.h"

#define EXPECT(holds) if (!(holds)) printf("failed on line %d\n", __LINE__)

static cudapack_bool is_seven(const char* name, int value, void* user) { return name && !user && value == 7; }

int main(void) {
    Counter* counter = counter_new(5);
    cudapack_config config = {{1, 1, 1}, {1, 1, 1}, 0, NULL};
    reserved value = {4, 1};
    __half2 pair, swapped;
    int failed = 1;

    EXPECT(LIMIT == 64 && !strcmp(GREETING, "hello") && UNUSED_SECOND == 9 && Mode_Off == -1);
    EXPECT(counter_next(counter) == 5 && twice_int32(4) == 8 && twice_double(0.25) == 0.5);
    EXPECT(visit(is_seven, NULL) && from_c(value) == 5 && value.class_ == 4);
    counter_free(counter);

    pair.x = narrow(1);
    pair.y = narrow(2);
    demo_cudapack_try_swap_halves(5, &pair, &swapped, &failed);
    EXPECT(!failed && widen(swapped.x) == 2);
    demo_cudapack_try_fail(1, &failed);
    EXPECT(failed && !strncmp(demo_cudapack_last_error(), "bad", 3));
    EXPECT(plain_kernel(&config, NULL) == demo_cudapack_check());
    puts("done");
    return 0;
}
