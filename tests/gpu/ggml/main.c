/* Multiplies matrices with ggml on the GPU, and compares each product with one made here in doubles. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml.h"

enum { ROWS = 256, DEPTH = 1024, MOST_COLUMNS = 128 };

/* ggml rounds the inputs to 8 bits for a quantised matrix, which gives about 3e-5. A wrong product gives about 1. */
static const double TOLERANCE = 5e-4;

static float weights[ROWS * DEPTH], stored[ROWS * DEPTH], rounded[ROWS * DEPTH];
static float inputs[MOST_COLUMNS * DEPTH], product[MOST_COLUMNS * ROWS];

static void fill(float* values, int count) {
    for (int i = 0; i < count; i++) values[i] = 2.0f * rand() / RAND_MAX - 1;
}

static int multiply_on_gpu(ggml_backend* gpu, ggml_type type, int columns) {
    ggml_init_params parameters = { 3 * ggml_tensor_overhead() + ggml_graph_overhead(), NULL, 1 };
    ggml_context* context = ggml_init(parameters);
    ggml_tensor* left = ggml_new_tensor_2d(context, type, DEPTH, ROWS);
    ggml_tensor* right = ggml_new_tensor_2d(context, GGML_TYPE_F32, DEPTH, columns);
    ggml_tensor* result = ggml_mul_mat(context, left, right);
    ggml_cgraph* graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, result);

    ggml_backend_buffer* memory = ggml_backend_alloc_ctx_tensors(context, gpu);
    ggml_backend_tensor_set(left, stored, 0, ggml_nbytes(left));
    ggml_backend_tensor_set(right, inputs, 0, ggml_nbytes(right));
    int done = ggml_backend_graph_compute(gpu, graph) == GGML_STATUS_SUCCESS;
    ggml_backend_tensor_get(result, product, 0, ggml_nbytes(result));
    ggml_backend_buffer_free(memory);
    ggml_free(context);
    return done;
}

/* The product's squared error, relative to its squared size. */
static double error(int columns) {
    double difference = 0, size = 0;
    for (int column = 0; column < columns; column++) {
        for (int row = 0; row < ROWS; row++) {
            double sum = 0;
            for (int k = 0; k < DEPTH; k++) sum += (double)rounded[row * DEPTH + k] * inputs[column * DEPTH + k];
            double off = product[column * ROWS + row] - sum;
            difference += off * off;
            size += sum * sum;
        }
    }
    return difference / size;
}

int main(void) {
    /* ggml chooses among cuBLAS and several kernels of its own by the type and the number of columns. */
    const ggml_type types[] = { GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_BF16, GGML_TYPE_Q4_0,
                                GGML_TYPE_Q8_0, GGML_TYPE_Q4_K, GGML_TYPE_Q6_K, GGML_TYPE_IQ4_NL };
    const int widths[] = { 1, 16, MOST_COLUMNS };
    int wrong = 0;
    ggml_backend* gpu = ggml_backend_cuda_init(0);
    if (!gpu) return 1;
    fill(weights, ROWS * DEPTH);
    fill(inputs, MOST_COLUMNS * DEPTH);

    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        ggml_quantize_chunk(types[t], weights, stored, 0, ROWS, DEPTH, NULL);
        if (types[t] == GGML_TYPE_F32) {
            memcpy(rounded, stored, sizeof rounded);
        } else {
            ggml_get_type_traits(types[t])->to_float(stored, rounded, ROWS * DEPTH);
        }
        printf("%-7s", ggml_type_name(types[t]));
        for (size_t w = 0; w < sizeof widths / sizeof *widths; w++) {
            double found = multiply_on_gpu(gpu, types[t], widths[w]) ? error(widths[w]) : 1;
            printf("  %dx%dx%d: error %.1e", ROWS, DEPTH, widths[w], found);
            wrong += !(found < TOLERANCE);
        }
        puts("");
    }
    ggml_backend_free(gpu);
    printf("%d products differ from the CPU's\n", wrong);
    return wrong != 0;
}
