// The sm90 cp.async main loop zeroes K's remainder, and wgmma reads that with no proxy fence.
// The values are usually right, and `kerncheck run` shows the hazard. Build it with nvcc and these
// flags, where $site is the folder that holds the package nvidia-cutlass.
// clang-format off
// flags: -w -std=c++17 -arch=compute_90a -DNDEBUG --expt-relaxed-constexpr -I$site/cutlass_library/source/include
// clang-format on
// arch: sm_90
#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cstdio>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cute;
namespace gemm = cutlass::gemm;
namespace epilogue = cutlass::epilogue;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Arch = cutlass::arch::Sm90;
using Unit = cutlass::arch::OpClassTensorOp;
using Block = Shape<_64, _64, _64>;
using Cluster = Shape<_1, _1, _1>;
using Epilogue = epilogue::collective::CollectiveBuilder<
    Arch, Unit, Block, Cluster, epilogue::collective::EpilogueTileAuto, float, float, float, Rows,
    4, float, Rows, 4, epilogue::NoSmemWarpSpecialized>::CollectiveOp;
using Loop =
    gemm::collective::CollectiveBuilder<Arch, Unit, half_t, Columns, 4, half_t, Rows, 4, float,
                                        Block, Cluster, gemm::collective::StageCount<3>,
                                        gemm::KernelCpAsyncWarpSpecializedPingpong>::CollectiveOp;
using Gemm = gemm::device::GemmUniversalAdapter<
    gemm::kernel::GemmUniversal<Shape<int, int, int>, Loop, Epilogue>>;

int main() {
  const int n = 64, k = 16;
  half_t* ones;
  float *d, actual = 0;
  cudaMallocManaged(&ones, n * k * sizeof(half_t));
  cudaMalloc(&d, n * n * sizeof(float));
  for (int i = 0; i < n * k; ++i) ones[i] = half_t(1);
  Gemm()({gemm::GemmUniversalMode::kGemm,
          {n, n, k},
          {ones, {{}, n, 0}, ones, {{}, n, 0}},
          {{1, 0}, d, {n, {}, 0}, d, {n, {}, 0}}});
  cudaMemcpy(&actual, d, sizeof(actual), cudaMemcpyDeviceToHost);
  std::printf("expected: %d\nactual:   %g\n", k, actual);
  return actual != k;
}
