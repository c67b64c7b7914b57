// Doubles a slice of x at each step, and stores it in a slice of y. Inputs are fetched several
// steps ahead. The output stays in shared memory until a tracker says that its slice has changed.

#include <cuda_pipeline.h>

constexpr int kRows = 8, kCols = 32, kThreads = 64, kMaxStages = 4;

struct Slice {
  int start, size;
};

// This one is sound only while the size is fixed.
struct StartTracker {
  static __device__ bool differ(Slice a, Slice b) { return a.start != b.start; }
};

struct SliceTracker {
  static __device__ bool differ(Slice a, Slice b) { return a.start != b.start || a.size != b.size; }
};

// A row of `y_at` has a start, and if it has two `columns` a size too.
template <class Tracker>
__global__ void pipeline(float* y, const float* x, const int* y_at, const int* x_at, int steps,
                         int columns, int stages) {
  __shared__ __align__(16) float in[kMaxStages][kRows * kCols];
  __shared__ float out[kRows * kCols];

  // Every step commits a group, even an empty one, so that the count to wait for is constant.
  const auto fetch = [&](int step) {
    const int own = 4 * threadIdx.x;
    if (step < steps)
      __pipeline_memcpy_async(&in[step % stages][own], x + x_at[step] * kCols + own, 16);
    __pipeline_commit();
  };
  const auto flush = [&](Slice slice) {
    for (int i = threadIdx.x; i < slice.size * kCols; i += kThreads)
      y[slice.start * kCols + i] = out[i];
  };

  for (int step = 0; step < stages; ++step) fetch(step);
  Slice held{};
  for (int step = 0; step < steps; ++step) {
    const Slice slice{y_at[step * columns], columns == 2 ? y_at[step * 2 + 1] : kRows};
    if (step > 0 && Tracker::differ(held, slice)) flush(held);
    held = slice;
    __pipeline_wait_prior(stages - 1);
    __syncthreads();
    for (int i = threadIdx.x; i < slice.size * kCols; i += kThreads)
      out[i] = 2 * in[step % stages][i];
    __syncthreads();
    fetch(step + stages);
  }
  if (steps > 0) flush(held);
}
