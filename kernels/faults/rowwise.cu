// Seeded faults in kernels that give each row to one block of 64 threads.

#include <cuda_fp16.h>

#include "../reduce.cuh"

__device__ float own_sum(const float* row, int cols) {
  float sum = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += row[i];
  return sum;
}

// Threads with no element skip their slot, but the total reads every slot.
__global__ void stale_partials(float* y, const float* x, int cols) {
  __shared__ float partials[64];
  if (threadIdx.x < cols) partials[threadIdx.x] = own_sum(x + blockIdx.x * cols, cols);
  __syncthreads();
  if (threadIdx.x != 0) return;
  float total = 0;
  for (const float partial : partials) total += partial;
  y[blockIdx.x] = total;
}

// The barrier is inside the branch, so threads that have no work go on to the next one.
__global__ void divergent_barrier(float* y, const float* x, int cols) {
  __shared__ float partials[64];
  partials[threadIdx.x] = own_sum(x + blockIdx.x * cols, cols);
  __syncthreads();
  for (int step = 1; step < min(cols, 64); step *= 2) {
    if (threadIdx.x % (2 * step) == 0) {
      partials[threadIdx.x] += partials[threadIdx.x + step];
      __syncthreads();
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = partials[0];
}

// It stages the row in a tile that is too small for long ones.
__global__ void shared_overrun(float* y, const float* x, int cols) {
  __shared__ float tile[300];
  for (int i = threadIdx.x; i < cols; i += blockDim.x) tile[i] = x[blockIdx.x * cols + i];
  __syncthreads();
  const float total = block_sum(own_sum(tile, cols));
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}

// It rounds each thread's sum to half precision.
__global__ void half_partials(float* y, const float* x, int cols) {
  const float total = block_sum(__float2half(own_sum(x + blockIdx.x * cols, cols)));
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}

// It subtracts no maximum, so large logits overflow.
__global__ void unshifted_softmax(float* y, const float* x, int cols) {
  const int row = blockIdx.x * cols;
  float total = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) total += expf(x[row + i]);
  total = block_sum(total);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[row + i] = expf(x[row + i]) / total;
}
