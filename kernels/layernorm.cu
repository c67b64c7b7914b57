struct Moments {
  float count = 0;
  float mean = 0;
  float squares = 0;
};

__device__ Moments merge(Moments a, Moments b) {
  const float count = a.count + b.count;
  if (count == 0) return a;
  const float delta = b.mean - a.mean;
  const float share = b.count / count;
  return {count, a.mean + delta * share, a.squares + b.squares + a.count * share * delta * delta};
}

// One warp for each row, in one pass by Welford's method.
__global__ void layernorm(float* y, const float* x, const float* gain, const float* bias, int rows,
                          int cols, float eps) {
  const long long row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  x += row * cols;
  y += row * cols;

  Moments own;
  for (int i = threadIdx.x; i < cols; i += 32) own = merge(own, {1, x[i], 0});
  for (int step = 16; step > 0; step /= 2) {
    own = merge(own, {__shfl_down_sync(0xffffffff, own.count, step),
                      __shfl_down_sync(0xffffffff, own.mean, step),
                      __shfl_down_sync(0xffffffff, own.squares, step)});
  }
  const float mean = __shfl_sync(0xffffffff, own.mean, 0);
  const float scale = rsqrtf(__shfl_sync(0xffffffff, own.squares, 0) / cols + eps);
  for (int i = threadIdx.x; i < cols; i += 32) y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
}
