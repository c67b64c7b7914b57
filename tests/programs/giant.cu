// Kernels for tensors past 2^31 elements. `Index` is the type in which each works out its offsets.

template <class Index>
__global__ void scale_rows(float* y, const float* x, int cols) {
  const Index row = static_cast<Index>(blockIdx.x) * cols;  // scale_rows' product
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[row + i] = 2 * x[row + i];
}

// Only the load's offset is narrow.
template <class Index>
__global__ void copy_rows(float* y, const float* x, int cols) {
  const Index from = static_cast<Index>(blockIdx.x) * cols;  // copy_rows' product
  const size_t to = static_cast<size_t>(blockIdx.x) * cols;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[to + i] = x[from + i];
}

// Every element is the same, so only the place of a store can be wrong.
template <class Index>
__global__ void fill_rows(float* y, const float* /*x*/, int cols) {
  const Index row = static_cast<Index>(blockIdx.x) * cols;  // fill_rows' product
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[row + i] = 1;
}

// Only the bound is narrow.
template <class Index>
__global__ void bounded_rows(float* y, const float* x, int cols) {
  const Index count = static_cast<Index>(gridDim.x) * cols;  // bounded_rows' product
  const long long row = static_cast<long long>(blockIdx.x) * cols;
  for (int i = threadIdx.x; i < cols && row + i < count; i += blockDim.x)
    y[row + i] = 2 * x[row + i];
}

// A hash wraps on purpose, and picks the column that each thread starts from.
__global__ void hashed_rows(float* y, const float* x, int cols) {
  const size_t row = static_cast<size_t>(blockIdx.x) * cols;
  const unsigned first = blockIdx.x * 2654435761U % cols;
  for (int i = threadIdx.x; i < cols; i += blockDim.x)
    y[row + (first + i) % cols] = 2 * x[row + (first + i) % cols];
}

__global__ void grid_stride(float* y, const float* x, long long n) {
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] = 2 * x[i];
}

// Each block waits for the one before it.
__global__ void chained_rows(float* y, const float* x, int cols, int* done) {
  if (threadIdx.x == 0) {
    while (atomicAdd(done, 0) != blockIdx.x) {
    }
  }
  __syncthreads();
  const size_t row = static_cast<size_t>(blockIdx.x) * cols;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[row + i] = 2 * x[row + i];
  if (threadIdx.x == 0) atomicAdd(done, 1);
}

__global__ void sum_columns(float* y, const float* x, int cols) {
  for (int i = threadIdx.x; i < cols; i += blockDim.x)
    atomicAdd(&y[i], x[static_cast<size_t>(blockIdx.x) * cols + i]);
}

__global__ void batch_on_y(float* y, const float* x, int cols) {
  const size_t row = static_cast<size_t>(blockIdx.y) * cols;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[row + i] = 2 * x[row + i];
}
