#include <cstdint>

// In place, four elements at a time where both pointers allow it.
__global__ void axpy(float* y, const float* x, float alpha, int n) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int threads = gridDim.x * blockDim.x;
  const bool aligned = (reinterpret_cast<uintptr_t>(x) | reinterpret_cast<uintptr_t>(y)) % 16 == 0;
  const int vectors = aligned ? n / 4 : 0;
  for (int i = thread; i < vectors; i += threads) {
    const float4 a = reinterpret_cast<const float4*>(x)[i];
    float4& b = reinterpret_cast<float4*>(y)[i];
    b = {alpha * a.x + b.x, alpha * a.y + b.y, alpha * a.z + b.z, alpha * a.w + b.w};
  }
  for (int i = 4 * vectors + thread; i < n; i += threads) y[i] += alpha * x[i];
}
