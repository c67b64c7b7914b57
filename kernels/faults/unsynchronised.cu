// Row sums that lack one barrier or fence each. All are right whenever threads run in order.

__device__ float own_sum(const float* row, int cols) {
  float sum = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += row[i];
  return sum;
}

// The last thread reads what the other warp may not have stored yet.
__global__ void missing_syncthreads(float* y, const float* x, int cols) {
  __shared__ float partials[64];
  partials[threadIdx.x] = own_sum(x + blockIdx.x * cols, cols);
  __syncwarp();
  if (threadIdx.x != 63) return;
  float total = 0;
  for (const float partial : partials) total += partial;
  y[blockIdx.x] = total;
}

// The tree within one warp counts on its lanes running in step.
__global__ void missing_syncwarp(float* y, const float* x, int cols) {
  __shared__ volatile float partials[64];
  partials[threadIdx.x] = own_sum(x + blockIdx.x * cols, cols);
  __syncthreads();
  for (int step = 32; step > 0; step /= 2) {
    if (threadIdx.x < step) partials[threadIdx.x] += partials[threadIdx.x + step];
  }
  if (threadIdx.x == 0) y[blockIdx.x] = partials[0];
}

// The last block to take a ticket adds up the rows' sums, which may still be on their way.
__global__ void missing_threadfence(float* y, volatile float* sums, const float* x, int cols) {
  static __device__ unsigned tickets = 0;
  sums[blockIdx.x] = own_sum(x + blockIdx.x * cols, cols);
  if (atomicInc(&tickets, gridDim.x - 1) != gridDim.x - 1) return;
  float total = 0;
  for (int row = 0; row < gridDim.x; ++row) total += sums[row];
  *y = total;
}
