// c = a @ bᵀ on tensor cores, with cp.async fetching three stages ahead. Four warps share a tile of
// 32 by 32. Rows start at multiples of 16 bytes.

#include <cuda_fp16.h>

#include <cstdint>

constexpr int kTile = 32, kDepth = 16, kStages = 3;

__device__ uint32_t in_shared(const void* at) { return __cvta_generic_to_shared(at); }

// Each lane names a row of eight halves in one of four 8 by 8 matrices.
__device__ void load_fragment(uint32_t (&to)[4], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(in_shared(row))
               : "memory");
}

__device__ void multiply(float (&sum)[4], const uint32_t (&a)[4], uint32_t b_low, uint32_t b_high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

__global__ void mma_matmul(float* c, const half* a, const half* b, int m, int n, int k,
                           int64_t a_stride, int64_t b_stride) {
  __shared__ __align__(16) half tiles[kStages][2][kTile][kDepth];

  // Half of the threads fetch a, and the others b. What lies past an edge becomes zeros.
  const auto fetch = [&](int step) {
    const int side = threadIdx.x / 64, row = threadIdx.x % 64 / 2, column = threadIdx.x % 2 * 8;
    const int from_row = (side == 0 ? blockIdx.y : blockIdx.x) * kTile + row;
    const int from_column = step * kDepth + column;
    const int count = from_row < (side == 0 ? m : n) ? min(max(k - from_column, 0), 8) : 0;
    const half* from = side == 0 ? a + from_row * a_stride : b + from_row * b_stride;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.commit_group;" ::"r"(
                     in_shared(&tiles[step % kStages][side][row][column])),
                 "l"(count > 0 ? from + from_column : a), "r"(2 * count)
                 : "memory");
  };

  const int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 16, left = threadIdx.x / 32 % 2 * 16;
  float sums[2][4] = {};
  for (int step = 0; step < kStages - 1; ++step) fetch(step);
  for (int step = 0; step * kDepth < k; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();  // This step has arrived, and the slot of the one before is free.
    fetch(step + kStages - 1);
    uint32_t a_part[4], b_part[4];
    load_fragment(a_part, &tiles[step % kStages][0][top + lane % 16][lane / 16 * 8]);
    load_fragment(b_part, &tiles[step % kStages][1][left + lane % 16][lane / 16 * 8]);
    for (int part = 0; part < 2; ++part)
      multiply(sums[part], a_part, b_part[part], b_part[part + 2]);
  }
  for (int i = 0; i < 8; ++i) {
    const int row = blockIdx.y * kTile + top + lane / 4 + i % 4 / 2 * 8;
    const int column = blockIdx.x * kTile + left + i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (row < m && column < n) c[row * n + column] = sums[i / 4][i % 4];
  }
}
