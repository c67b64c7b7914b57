// Tensor maps, clusters and dependent launches, as a host program uses them.
#include <cooperative_groups.h>
#include <cuda.h>

#include <array>
#include <cstring>
#include <cuda/ptx>

#include "scenarios.cuh"

namespace ptx = cuda::ptx;

// A tensor of 16-bit elements, and a box of it. Axis 0 is the innermost.
struct Layout {
  unsigned rank = 2;
  std::array<cuuint64_t, 5> sizes{21, 5, 4, 3, 2};
  std::array<cuuint64_t, 4> strides{48, 240, 960, 2880};
  std::array<cuuint32_t, 5> box{16, 4, 2, 2, 2}, steps{1, 1, 1, 1, 1};
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_UINT16;
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;

  CUresult encode(CUtensorMap& map, void* data) const {
    return cuTensorMapEncodeTiled(&map, type, rank, data, sizes.data(), strides.data(), box.data(),
                                  steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                  CU_TENSOR_MAP_L2_PROMOTION_NONE, fill);
  }
};

constexpr int kElements = 2880, kTile = 2048;
struct Corner {
  int at[5];
};

template <int kRank>
__global__ void load_box(const __grid_constant__ CUtensorMap map, Corner corner, int count,
                         uint16_t* out) {
  __shared__ alignas(1024) uint16_t tile[kTile];
  __shared__ uint64_t arrived;
  using namespace ptx;
  const auto& at = (const int(&)[kRank])corner.at;
  const uint32_t bytes = 2 * count;
  mbarrier_init(&arrived, 1);
  mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &arrived, bytes);  // the count
  cp_async_bulk_tensor(space_cluster, space_global, tile, &map, at, &arrived);       // the load
  while (!ptx::mbarrier_try_wait_parity(&arrived, 0)) {
  }
  for (int i = 0; i < count; ++i) out[i] = tile[i];
}

template <int kRank>
__global__ void store_box(const __grid_constant__ CUtensorMap map, Corner corner, bool adds) {
  __shared__ alignas(1024) uint16_t tile[kTile];
  for (int i = 0; i < kTile; ++i) tile[i] = 5000 + i;
  ptx::fence_proxy_async();
  const auto& at = (const int(&)[kRank])corner.at;
  if (adds) {
    ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, ptx::op_add, &map, at,
                                     tile);
  } else {
    ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, at, tile);
  }
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
}

std::vector<uint16_t> numbered() {
  std::vector<uint16_t> values(kElements);
  for (int i = 0; i < kElements; ++i) values[i] = 1 + i;
  return values;
}

// For each element of the box in shared memory, its place in the tensor, or -1 outside.
std::vector<int> places_of(const Layout& layout, const Corner& corner) {
  std::vector<int> places{0};
  for (unsigned axis = 0; axis < layout.rank; ++axis) {
    std::vector<int> more;
    for (unsigned i = 0; i < layout.box[axis]; i += layout.steps[axis]) {
      const int at = corner.at[axis] + i, stride = axis == 0 ? 1 : layout.strides[axis - 1] / 2;
      for (const int inner : places)
        more.push_back(inner < 0 || at < 0 || at >= layout.sizes[axis] ? -1 : inner + at * stride);
    }
    places = more;
  }
  // In each line of 128 bytes, the number of a piece of 16 is xor-ed with that of the line.
  std::vector<int> swizzled(places.size());
  for (size_t i = 0; i < places.size(); ++i)
    swizzled[i ^ i / 64 % (1 << layout.swizzle) * 8] = places[i];
  return swizzled;
}

template <int kRank>
void check_copies(Layout layout) {
  layout.rank = kRank;
  for (const Corner corner :
       {Corner{}, Corner{16, 3, 3, 2, 1}, Corner{-8, -1, -1, 0, -1}, Corner{24, 1}}) {
    uint16_t *data = on_device(numbered()), *out = unwritten<uint16_t>(kTile);
    CUtensorMap map;
    OK(layout.encode(map, data));
    const std::vector<int> places = places_of(layout, corner);
    load_box<kRank><<<1, 1>>>(map, corner, places.size(), out);
    const std::vector<uint16_t> got = on_host(out, places.size());
    std::vector<uint16_t> expected = numbered();
    for (size_t i = 0; i < places.size(); ++i) {
      EXPECT(places[i] >= 0 ? got[i] == 1 + places[i]
             : layout.fill  ? (got[i] & 0x7fff) > 0x7c00
                            : got[i] == 0);
      if (places[i] >= 0) expected[places[i]] = 5000 + i;
    }
    if (corner.at[0] < 0) continue;
    store_box<kRank><<<1, 1>>>(map, corner, false);
    EXPECT(on_host(data, kElements) == expected);
  }
}

SCENARIO(boxes) {
  Layout layout;
  check_copies<1>(layout), check_copies<2>(layout), check_copies<3>(layout);
  check_copies<4>(layout), check_copies<5>(layout);
  for (const int swizzle : {1, 2, 3}) {
    layout.swizzle = CUtensorMapSwizzle(swizzle), layout.box[0] = 8 << swizzle;
    check_copies<5>(layout);
  }
  layout.type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  layout.fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA;
  layout.steps[1] = 3;
  check_copies<3>(layout);
}

SCENARIO(reductions_from_many_blocks) {
  Layout layout{.rank = 1, .sizes = {3}, .box = {4}, .type = CU_TENSOR_MAP_DATA_TYPE_UINT32};
  unsigned* data = on_device<unsigned>({1, 1, 1, 1});
  CUtensorMap map;
  OK(layout.encode(map, data));
  store_box<1><<<3, 1>>>(map, {}, true);
  const std::vector<unsigned> got = on_host(data, 4);
  EXPECT(got[2] == 1 + 3 * (5004 + (5005 << 16)) && got[3] == 1);
}

SCENARIO(refusals) {
  char* data = unwritten<char>(64);
  CUtensorMap map;
  const auto refuses = [&](auto change) {
    Layout layout;
    change(layout);
    return layout.encode(map, data) == CUDA_ERROR_INVALID_VALUE;
  };
  EXPECT(!refuses([](Layout&) {}) && Layout().encode(map, data + 8) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(refuses([](Layout& x) { x.rank = 0; }) && refuses([](Layout& x) { x.rank = 6; }));
  EXPECT(refuses([](Layout& x) { x.sizes[1] = 0; }) &&
         refuses([](Layout& x) { x.sizes[1] = 1 + (1ul << 32); }));
  EXPECT(refuses([](Layout& x) { x.strides[0] = 56; }) &&
         refuses([](Layout& x) { x.strides[0] = 1ul << 40; }));
  EXPECT(refuses([](Layout& x) { x.box[1] = 257; }) && refuses([](Layout& x) { x.box[0] = 12; }));
  EXPECT(refuses([](Layout& x) { x.steps[1] = 9; }) && refuses([](Layout& x) { x.steps[1] = 0; }));
  EXPECT(refuses([](Layout& x) { x.box[0] = 24, x.swizzle = CU_TENSOR_MAP_SWIZZLE_32B; }));
  EXPECT(refuses([](Layout& x) { x.swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B; }));
  EXPECT(refuses([](Layout& x) { x.fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA; }));
}

// The map has five rows, and the allocation `rows`.
void load_rows(int rows, Corner corner, int count = 64) {
  CUtensorMap map;
  OK(Layout().encode(map, on_device(std::vector<uint16_t>(24 * rows))));
  load_box<2><<<1, 1>>>(map, corner, count, unwritten<uint16_t>(kTile));
}
SCENARIO(a_long_map_used_within_its_allocation) { load_rows(4, {0, 0}); }
SCENARIO(wrong_long_map) { load_rows(4, {0, 1}); }
SCENARIO(wrong_start_within_16_bytes) { load_rows(5, {4, 0}); }
SCENARIO(wrong_count_without_the_fill) { load_rows(5, {16, 0}, 20); }
SCENARIO(wrong_store_before_the_tensor) {
  CUtensorMap map;
  OK(Layout().encode(map, on_device(numbered())));
  store_box<2><<<1, 1>>>(map, {0, -1}, false);
}

__global__ void rotate(int* out, bool waits) {
  __shared__ int own;
  const auto cluster = cooperative_groups::this_cluster();
  own = blockIdx.y * gridDim.x + blockIdx.x;
  cluster.sync();
  const int next =
      *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
  if (waits) cluster.sync();
  out[own] = next;
}

template <class... Arguments>
cudaError_t launch_with(cudaLaunchAttribute attribute, dim3 grid, void (*kernel)(Arguments...),
                        Arguments... arguments) {
  const cudaLaunchConfig_t launch{grid, 1, 0, nullptr, &attribute, 1};
  return cudaLaunchKernelEx(&launch, kernel, arguments...);
}

cudaLaunchAttribute of(unsigned x, unsigned y) {
  return {.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {x, y, 1}}};
}

SCENARIO(wrong_exit_before_the_peer) { OK(launch_with(of(2, 1), 2, rotate, unwritten(2), false)); }
SCENARIO(clusters) {
  int* out = unwritten(16);
  OK(launch_with(of(2, 2), {4, 2}, rotate, out, true));
  EXPECT(on_host(out, 8) == std::vector({1, 4, 3, 6, 5, 0, 7, 2}));
  EXPECT(launch_with(of(3, 1), 4, rotate, out, true) == cudaErrorInvalidClusterSize);
  EXPECT(launch_with(of(16, 1), 16, rotate, out, true) == cudaErrorInvalidClusterSize);
  OK(cudaFuncSetAttribute(rotate, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  OK(launch_with(of(16, 1), 16, rotate, out, true));
  EXPECT(on_host(out, 16)[15] == 0);
  cudaGetLastError();
}

__global__ void produce(int* x, const int* seed) {
  cudaTriggerProgrammaticLaunchCompletion();
  *x = *seed;  // the producer
}

__global__ void consume(int* y, const volatile int* x, const volatile int* weight, bool is_early) {
  const int scale = *weight;
  const int early = is_early ? *x : 0;  // the early load
  cudaGridDependencySynchronize();
  *y = scale * (is_early ? early : *x);
}

__global__ void overwrite(int* seed) { *seed = 0; }

const cudaLaunchAttribute kStartsEarly{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                       .val = {.programmaticStreamSerializationAllowed = 1}};

void chain(bool is_early, bool host_waits) {
  int *x = unwritten(1), *y = unwritten(1);
  const volatile int* weight = on_device({3});
  produce<<<1, 1>>>(x, on_device({2}));
  if (host_waits) OK(cudaDeviceSynchronize());
  OK(launch_with(kStartsEarly, 1, consume, y, (const volatile int*)x, weight, is_early));
  EXPECT(on_host(y, 1)[0] == 6);
}
SCENARIO(dependent_launches) { chain(false, false), chain(true, true); }
SCENARIO(wrong_load_before_the_wait) { chain(true, false); }
SCENARIO(wrong_store_with_no_wait) {
  int *x = unwritten(1), *seed = on_device({2});
  produce<<<1, 1>>>(x, seed);
  OK(launch_with(kStartsEarly, 1, overwrite, seed));
}
