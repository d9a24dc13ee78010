// Sorting and ranking with Thrust.
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

extern "C" void rank_values(const float* values, int count, int* order) {
    thrust::device_vector<float> keys(values, values + count);
    thrust::device_vector<int> indices(count);
    thrust::sequence(indices.begin(), indices.end());
    thrust::sort_by_key(keys.begin(), keys.end(), indices.begin());
    thrust::copy(indices.begin(), indices.end(), order);
}
