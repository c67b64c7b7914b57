// Square tiles through shared memory, with the accumulator starting from the bias.
template <int kTile>
__global__ void matmul(float* c, const float* a, const float* b, const float* bias, int m, int n,
                       int k, long long a_stride, long long b_stride) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * kTile + y;
  const int col = blockIdx.x * kTile + x;

  float sum = col < n ? bias[col] : 0;
  for (int base = 0; base < k; base += kTile) {
    a_tile[y][x] = row < m && base + x < k ? a[row * a_stride + base + x] : 0;
    b_tile[y][x] = col < n && base + y < k ? b[(base + y) * b_stride + col] : 0;
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < m && col < n) c[static_cast<long long>(row) * n + col] = sum;
}
