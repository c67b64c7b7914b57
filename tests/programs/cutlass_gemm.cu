// CUTLASS's device::Gemm for sm_80, on tensor cores and without them, at ragged sizes.
#include <cutlass/gemm/device/gemm.h>

#include "scenarios.cuh"

template <class T, class Unit>
void check_gemm(int m, int n, int k) {
  using Rows = cutlass::layout::RowMajor;
  using Gemm = cutlass::gemm::device::Gemm<T, Rows, T, cutlass::layout::ColumnMajor, float, Rows,
                                           float, Unit, cutlass::arch::Sm80>;
  std::vector<T> a(m * k), b(n * k);
  for (int i = 0; i < m * k; ++i) a[i] = T(i % 7 - 3);
  for (int i = 0; i < n * k; ++i) b[i] = T(i % 5 - 2);
  float *c = on_device(std::vector<float>(m * n, 1)), *d = unwritten<float>(m * n);
  EXPECT(Gemm()({{m, n, k}, {on_device(a), k}, {on_device(b), k}, {c, n}, {d, n}, {2, 3}}) ==
         cutlass::Status::kSuccess);
  const std::vector<float> got = on_host(d, m * n);
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int j = 0; j < k; ++j) sum += float(a[i / n * k + j]) * float(b[i % n * k + j]);
    EXPECT(got[i] == 2 * sum + 3);
  }
}

SCENARIO(tensor_cores) {
  check_gemm<cutlass::half_t, cutlass::arch::OpClassTensorOp>(200, 264, 328);
}
SCENARIO(plain_cores) { check_gemm<float, cutlass::arch::OpClassSimt>(130, 131, 37); }
