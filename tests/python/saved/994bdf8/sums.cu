// Lacks a barrier, so the last thread may read a partial sum that another has not stored.
__global__ void racy(float* y, const float* x, int n) {
  __shared__ float partials[64];
  partials[threadIdx.x] = threadIdx.x < n ? x[threadIdx.x] : 0;
  if (threadIdx.x != 63) return;
  float total = 0;
  for (const float partial : partials) total += partial;
  *y = total;
}

// Lacks a fence, which shows only under a schedule that delays a block's store.
__global__ void unfenced(float* y, volatile float* copies, const float* x) {
  static __device__ unsigned tickets = 0;
  copies[blockIdx.x] = x[blockIdx.x];
  if (atomicInc(&tickets, gridDim.x - 1) != gridDim.x - 1) return;
  float total = 0;
  for (int i = 0; i < gridDim.x; ++i) total += copies[i];
  *y = total;
}
