// Seeded fault: it stores four elements at a time without checking that y is aligned.
__global__ void add_bias(float* y, const float* x, float bias, int n) {
  const int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= n) {
    const float4 sum = {x[i] + bias, x[i + 1] + bias, x[i + 2] + bias, x[i + 3] + bias};
    *reinterpret_cast<float4*>(y + i) = sum;
  } else {
    for (int j = i; j < n; ++j) y[j] = x[j] + bias;
  }
}
