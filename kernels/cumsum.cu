// One block for each row, which scans it a chunk at a time and carries the total along.
__global__ void cumsum(float* y, const float* x, int cols) {
  extern __shared__ float warp_totals[];
  const long long row = static_cast<long long>(blockIdx.x) * cols;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;

  float carry = 0;
  for (int base = 0; base < cols; base += blockDim.x) {
    const int i = base + threadIdx.x;
    float value = i < cols ? x[row + i] : 0;
    for (int step = 1; step < 32; step *= 2) {
      const float below = __shfl_up_sync(0xffffffff, value, step);
      if (lane >= step) value += below;
    }
    if (lane == 31) warp_totals[warp] = value;
    __syncthreads();
    for (int other = 0; other < blockDim.x / 32; ++other) {
      if (other == warp) value += carry;
      carry += warp_totals[other];
    }
    if (i < cols) y[row + i] = value;
    __syncthreads();
  }
}
