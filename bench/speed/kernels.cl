// For Oclgrind and PoCL: `add` of kernels.cu, and kernels/matmul.cu.

kernel void add(global float* c, global const float* a, global const float* b, int n) {
  const int i = get_global_id(0);
  if (i < n) c[i] = a[i] + b[i];
}

kernel void matmul(global float* c, global const float* a, global const float* b,
                   global const float* bias, int m, int n, int k) {
  local float a_tile[16][16];
  local float b_tile[16][16];
  const int x = get_local_id(0);
  const int y = get_local_id(1);
  const int row = get_global_id(1);
  const int col = get_global_id(0);

  float sum = col < n ? bias[col] : 0;
  for (int base = 0; base < k; base += 16) {
    a_tile[y][x] = row < m && base + x < k ? a[row * k + base + x] : 0;
    b_tile[y][x] = col < n && base + y < k ? b[(base + y) * n + col] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 16; ++i) sum += a_tile[y][i] * b_tile[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && col < n) c[row * n + col] = sum;
}
