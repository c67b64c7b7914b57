// Causal flash attention with wmma. A warp takes 16 queries of one head through the keys, 16 at a
// time, and rescales its sums whenever a row's maximum rises. Two lanes share each query.

#include <cuda_fp16.h>
#include <mma.h>

namespace wmma = nvcuda::wmma;

constexpr int kTile = 16;  // Also the width of a head.

template <class Layout>
__device__ void multiply(float* product, const half* left, const half* right) {
  wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, Layout> b;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> c;
  __syncwarp();
  wmma::load_matrix_sync(a, left, kTile);
  wmma::load_matrix_sync(b, right, kTile);
  wmma::fill_fragment(c, 0);
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(product, c, kTile, wmma::mem_row_major);
  __syncwarp();
}

__global__ void flash_attention(half* out, const half* q, const half* k, const half* v,
                                int tokens) {
  __shared__ __align__(32) half queries[kTile * kTile], others[kTile * kTile],
      weights[kTile * kTile];
  __shared__ __align__(32) float product[kTile * kTile];
  const int head = blockIdx.y * tokens * kTile, own = 8 * threadIdx.x;
  const int query = blockIdx.x * kTile + threadIdx.x / 2;
  const auto load = [&](half* tile, const half* from, int first) {
    for (int i = own; i < own + 8; ++i)
      tile[i] = first + i / kTile < tokens ? from[head + first * kTile + i] : half{};
  };

  load(queries, q, blockIdx.x * kTile);
  float top = -INFINITY, total = 0, sums[8] = {};
  for (int first = 0; first <= blockIdx.x * kTile; first += kTile) {
    load(others, k, first);
    multiply<wmma::col_major>(product, queries, others);
    float logits[8], new_top = top;
    for (int i = 0; i < 8; ++i) {
      logits[i] = first + own % kTile + i <= query ? product[own + i] / 4 : -INFINITY;
      new_top = fmaxf(new_top, logits[i]);
    }
    new_top = fmaxf(new_top, __shfl_xor_sync(0xffffffff, new_top, 1));
    const float shrink = expf(top - new_top);
    top = new_top;
    total *= shrink;
    for (int i = 0; i < 8; ++i) {
      const float weight = expf(logits[i] - top);
      total += weight;
      weights[own + i] = weight;
    }
    load(others, v, first);
    multiply<wmma::row_major>(product, weights, others);
    for (int i = 0; i < 8; ++i) sums[i] = sums[i] * shrink + product[own + i];
  }
  total += __shfl_xor_sync(0xffffffff, total, 1);
  for (int i = 0; i < 8 && query < tokens; ++i)
    out[head + blockIdx.x * kTile * kTile + own + i] = sums[i] / total;
}
