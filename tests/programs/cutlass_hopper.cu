// CUTLASS's warp-specialised GEMM for sm_90, with TMA loads and stores, in clusters of 2 by 1
// blocks.
#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include "scenarios.cuh"

using namespace cute;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

template <class T, class LayoutOfB, class Tile, class Schedule, class EpilogueSchedule>
void check_gemm(int m, int n, int k) {
  using Cluster = Shape<_2, _1, _1>;
  using Arch = cutlass::arch::Sm90;
  using Unit = cutlass::arch::OpClassTensorOp;
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      Arch, Unit, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float,
      float, Rows, 4, float, Rows, 4, EpilogueSchedule>::CollectiveOp;
  using Loop = typename cutlass::gemm::collective::CollectiveBuilder<
      Arch, Unit, T, Rows, 16 / sizeof(T), T, LayoutOfB, 16 / sizeof(T), float, Tile, Cluster,
      cutlass::gemm::collective::StageCount<3>, Schedule>::CollectiveOp;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Loop, Epilogue>>;

  // Small integers, whose sums are exact even in the 13 bits that fp8 products get.
  std::vector<T> a(m * k), b(n * k);
  std::vector<float> c(m * n);
  for (T& value : a) value = T(std::rand() % 5 - 2);
  for (T& value : b) value = T(std::rand() % 5 - 2);
  for (float& value : c) value = std::rand() % 9;
  constexpr bool kByRows = std::is_same_v<LayoutOfB, Rows>;
  typename Gemm::GemmKernel::StrideB b_strides{};
  get<kByRows ? 1 : 0>(b_strides) = kByRows ? n : k;
  float* d = unwritten<float>(m * n);
  typename Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                                     {m, n, k},
                                     {on_device(a), {k, {}, 0}, on_device(b), b_strides},
                                     {{2, 3}, on_device(c), {n, {}, 0}, d, {n, {}, 0}}};
  // With so few multiprocessors, each block takes several tiles in turn.
  arguments.hw_info.sm_count = 2;
  EXPECT(Gemm()(arguments) == cutlass::Status::kSuccess);
  const std::vector<float> got = on_host(d, m * n);
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int j = 0; j < k; ++j)
      sum += float(a[i / n * k + j]) * float(b[kByRows ? j * n + i % n : i % n * k + j]);
    EXPECT(got[i] == 2 * sum + 3 * c[i]);
  }
}

SCENARIO(f16) {
  check_gemm<cutlass::half_t, Rows, Shape<_128, _128, _64>,
             cutlass::gemm::KernelTmaWarpSpecializedCooperative,
             cutlass::epilogue::TmaWarpSpecializedCooperative>(200, 264, 328);
}
SCENARIO(fp8) {
  check_gemm<cutlass::float_e4m3_t, Columns, Shape<_64, _128, _128>,
             cutlass::gemm::KernelTmaWarpSpecializedPingpong,
             cutlass::epilogue::TmaWarpSpecialized>(200, 264, 656);
}
