#include <cuda_fp16.h>

__device__ float silu(float x) { return x / (1 + expf(-x)); }

// Each row holds the gate and then the values. Two halves at a time.
__global__ void swiglu(half2* y, const half2* x, int pairs) {
  const long long row = blockIdx.y;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  const float2 gate = __half22float2(x[row * 2 * pairs + i]);
  const float2 value = __half22float2(x[row * 2 * pairs + pairs + i]);
  y[row * pairs + i] = __floats2half2_rn(silu(gate.x) * value.x, silu(gate.y) * value.y);
}
