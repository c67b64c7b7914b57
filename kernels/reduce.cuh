#pragma once

// Combines one value from each thread of a block of whole warps. Every thread gets the result.
template <class Combine>
__device__ float block_reduce(float value, Combine combine) {
  __shared__ float partials[32];
  for (int step = 16; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffff, value, step));
  }
  __syncthreads();  // An earlier call may still be reading the partials.
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
  __syncthreads();
  value = partials[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, partials[warp]);
  return value;
}

__device__ inline float block_sum(float value) {
  return block_reduce(value, [](float a, float b) { return a + b; });
}

__device__ inline float block_max(float value) {
  return block_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}
