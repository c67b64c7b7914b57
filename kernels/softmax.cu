#include "reduce.cuh"

// One block for each row.
__global__ void softmax(float* y, const float* x, long long x_stride, int cols) {
  x += blockIdx.x * x_stride;
  y += static_cast<long long>(blockIdx.x) * cols;

  float peak = -INFINITY;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) peak = fmaxf(peak, x[i]);
  peak = block_max(peak);

  float total = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) total += y[i] = expf(x[i] - peak);
  const float scale = 1 / block_sum(total);

  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[i] *= scale;
}
