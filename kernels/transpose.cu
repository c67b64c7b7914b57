#include <cuda_fp16.h>

struct Strides {
  long long row;
  long long col;
};

// 32 x 32 tiles through shared memory, for any strides on either side.
__global__ void transpose(half* y, Strides to, const half* x, Strides from, int rows, int cols) {
  __shared__ half tile[32][33];
  for (int i = threadIdx.y; i < 32; i += blockDim.y) {
    const int row = blockIdx.y * 32 + i;
    const int col = blockIdx.x * 32 + threadIdx.x;
    if (row < rows && col < cols) tile[i][threadIdx.x] = x[row * from.row + col * from.col];
  }
  __syncthreads();
  for (int i = threadIdx.y; i < 32; i += blockDim.y) {
    const int row = blockIdx.x * 32 + i;
    const int col = blockIdx.y * 32 + threadIdx.x;
    if (row < cols && col < rows) y[row * to.row + col * to.col] = tile[threadIdx.x][i];
  }
}
