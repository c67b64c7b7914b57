#include "reduce.cuh"

// Each block adds its share to the result, which the caller has cleared.
__global__ void dot(float* result, const float* a, const float* b, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    sum += a[i] * b[i];
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(result, sum);
}
