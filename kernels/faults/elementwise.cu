// Seeded faults in kernels that should compute y = 2 * x.

#include <cassert>

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The guard lets one thread too many through.
__global__ void one_past_end(float* y, const float* x, int n) {
  const int i = thread_index();
  if (i <= n) y[i] = 2 * x[i];
}

// It uses its input as a temporary.
__global__ void clobbers_input(float* y, float* x, int n) {
  const int i = thread_index();
  if (i < n) y[i] = x[i] *= 2;
}

// It works in pairs, and forgets the odd element unless that is the only one.
__global__ void drops_tail(float* y, const float* x, int n) {
  const int i = 2 * thread_index();
  if (n == 1 && i == 0) y[0] = 2 * x[0];
  if (i + 1 < n) {
    y[i] = 2 * x[i];
    y[i + 1] = 2 * x[i + 1];
  }
}

// A special case for one size among thousands has the wrong factor.
__global__ void one_size(float* y, const float* x, int n) {
  const int i = thread_index();
  if (i < n) y[i] = (n == 27183 ? 3 : 2) * x[i];
}

// It asserts a limit that its callers do not keep.
__global__ void asserts_limit(float* y, const float* x, int n) {
  assert(n < 1000);
  const int i = thread_index();
  if (i < n) y[i] = 2 * x[i];
}

// Its step is zero once n passes 255.
__global__ void never_ends(float* y, const float* x, int n) {
  const unsigned char step = n;
  for (int i = thread_index(); i < n; i += step) {
    y[i] = 2 * x[i];
    __threadfence();
  }
}

// A row's offset is computed in 32 bits.
__global__ void offset_overflow(float* y, const float* x, int stride, int cols) {
  const int row = blockIdx.x;
  const float* from = x + row * stride;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[row * cols + i] = 2 * from[i];
}
