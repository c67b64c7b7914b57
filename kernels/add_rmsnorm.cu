#include <cuda_bf16.h>

#include "reduce.cuh"

// Adds a residual, keeps that sum, and normalises it. One block for each row.
template <class T>
__global__ void add_rmsnorm(T* y, T* h, const T* x, const T* residual, const T* gain, int cols,
                            float eps) {
  const long long row = static_cast<long long>(blockIdx.x) * cols;
  float squares = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    const float sum = static_cast<float>(x[row + i]) + static_cast<float>(residual[row + i]);
    h[row + i] = sum;
    squares += sum * sum;
  }
  const float scale = rsqrtf(block_sum(squares) / cols + eps);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    y[row + i] = static_cast<float>(h[row + i]) * scale * static_cast<float>(gain[i]);
  }
}
