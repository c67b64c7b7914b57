// Kernels made of the toolkit's own functions. Those are intricate PTX with known results, so they
// check the executor and the oracle against each other.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>

namespace cg = cooperative_groups;

template <class T>
__global__ void functions(const T* x, int n, T* a, T* b, T* c, T* d, T* e, T* f, T* g, T* h, T* j,
                          T* k, T* l) {
  const int i = threadIdx.x;
  if (i >= n) return;
  const T v = x[i];
  a[i] = exp(v);
  b[i] = log(v);
  c[i] = sin(v);
  d[i] = cos(v);
  e[i] = tanh(v);
  f[i] = erf(v);
  g[i] = rsqrt(v);
  h[i] = expm1(v);
  j[i] = log1p(v);
  k[i] = exp2(v) / 3;
  l[i] = log2(v);
}

template <class T>
__global__ void halves(const T* x, int n, T* a, T* b, T* c, T* d) {
  const int i = threadIdx.x;
  if (i >= n) return;
  a[i] = hexp(x[i]);
  b[i] = __hfma(x[i], x[i], x[i]);
  c[i] = __hmax(x[i], T(1.0f)) / T(3.0f);
  d[i] = hsqrt(__habs(x[i]));
}

__device__ __noinline__ int2 accumulate(int2 so_far, int value) {
  if (value == 123456789) printf("%d\n", value);
  return {so_far.x + value, max(so_far.y, value)};
}

// Tiles narrower than a warp, a call that is not inlined, and atomics on shared memory.
__global__ void groups(const int* x, int* prefix, int* total, int* peak) {
  __shared__ int sums[8];
  const auto block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<8>(block);
  const int row = tile.meta_group_rank();
  const int2 own = accumulate({0, INT_MIN}, x[threadIdx.x]);
  if (tile.thread_rank() == 0) sums[row] = 0;
  block.sync();
  atomicAdd(&sums[row], own.x);
  prefix[threadIdx.x] = cg::inclusive_scan(tile, own.x);
  const int most = cg::reduce(tile, own.y, cg::greater<int>());
  block.sync();
  if (tile.thread_rank() != 0) return;
  total[row] = sums[row];
  peak[row] = most;
}
