#include "core/util/error.hpp"
#include "ptx/decode/kernel_builder.hpp"
#include "ptx/exec/launch_context.hpp"
#include "ptx/exec/vectors.hpp"

namespace kerncheck::ptx {
namespace {

template <auto value>
void each(const Warp& warp, Lanes<uint32_t>& lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane] = value(warp, lane);
}

template <auto value>
void all(const Warp& warp, Lanes<uint32_t>& lanes) {
  with_vectors([&, same = static_cast<uint32_t>(value(warp))] { lanes.fill(same); });
}

template <size_t axis>
void thread_index(const Warp& warp, Lanes<uint32_t>& lanes) {
  with_vectors([&] { lanes = warp.context->thread_indices[warp.index][axis]; });
}

template <size_t axis>
int64_t block_index(const Warp& warp) {
  return warp.block->index[axis];
}

template <Dim3 Launch::* size, size_t axis>
int64_t extent(const Warp& warp) {
  return (warp.context->launch->*size)[axis];
}

template <size_t axis>
int64_t cluster_extent(const Warp& warp) {
  return warp.context->cluster[axis];
}

template <size_t axis>
int64_t index_in_cluster(const Warp& warp) {
  return block_index<axis>(warp) % cluster_extent<axis>(warp);
}

template <auto blocks, size_t axis>
int64_t in_clusters(const Warp& warp) {
  return blocks(warp) / cluster_extent<axis>(warp);
}

uint64_t grid_barrier(const Warp& warp) {
  const Launch& launch = *warp.context->launch;
  if (!launch.buffers.empty())
    throw Unsupported("a grid group needs a cooperative launch, as under `kerncheck run`");
  return launch.grid_barrier;
}

uint32_t below(int lane) { return static_cast<uint32_t>(low_bits(lane)); }

}  // namespace

decltype(SpecialRegister::fill) find_special(const std::string& name) {
  static const std::map<std::string, decltype(SpecialRegister::fill)> specials = {
      {"%tid.x", thread_index<0>},
      {"%tid.y", thread_index<1>},
      {"%tid.z", thread_index<2>},
      {"%ctaid.x", all<block_index<0>>},
      {"%ctaid.y", all<block_index<1>>},
      {"%ctaid.z", all<block_index<2>>},
      {"%ntid.x", all<extent<&Launch::block, 0>>},
      {"%ntid.y", all<extent<&Launch::block, 1>>},
      {"%ntid.z", all<extent<&Launch::block, 2>>},
      {"%nctaid.x", all<extent<&Launch::grid, 0>>},
      {"%nctaid.y", all<extent<&Launch::grid, 1>>},
      {"%nctaid.z", all<extent<&Launch::grid, 2>>},
      {"%clusterid.x", all<in_clusters<block_index<0>, 0>>},
      {"%clusterid.y", all<in_clusters<block_index<1>, 1>>},
      {"%clusterid.z", all<in_clusters<block_index<2>, 2>>},
      {"%nclusterid.x", all<in_clusters<extent<&Launch::grid, 0>, 0>>},
      {"%nclusterid.y", all<in_clusters<extent<&Launch::grid, 1>, 1>>},
      {"%nclusterid.z", all<in_clusters<extent<&Launch::grid, 2>, 2>>},
      {"%cluster_ctaid.x", all<index_in_cluster<0>>},
      {"%cluster_ctaid.y", all<index_in_cluster<1>>},
      {"%cluster_ctaid.z", all<index_in_cluster<2>>},
      {"%cluster_nctaid.x", all<cluster_extent<0>>},
      {"%cluster_nctaid.y", all<cluster_extent<1>>},
      {"%cluster_nctaid.z", all<cluster_extent<2>>},
      {"%cluster_ctarank", all<[](const Warp& warp) { return warp.block->rank; }>},
      {"%cluster_nctarank", all<[](const Warp& warp) { return warp.block->cluster.size(); }>},
      {"%is_explicit_cluster", all<[](const Warp& warp) {
         return warp.context->kernel->required_cluster || warp.context->launch->cluster;
       }>},
      {"WARP_SZ", all<[](const Warp&) { return kWarpSize; }>},
      {"%laneid", each<[](const Warp&, int lane) { return lane; }>},
      {"%warpid", all<[](const Warp& warp) { return warp.index; }>},
      {"%nwarpid", all<[](const Warp&) { return 64; }>},
      {"%smid", all<[](const Warp& warp) {
         return warp.block->number % warp.context->launch->multiprocessors;
       }>},
      {"%nsmid", all<[](const Warp& warp) { return warp.context->launch->multiprocessors; }>},
      // Cooperative groups find the grid's barrier here.
      {"%envreg1", all<[](const Warp& warp) { return (grid_barrier(warp) >> 32); }>},
      {"%envreg2", all<grid_barrier>},
      {"%total_smem_size", all<[](const Warp& warp) { return warp.block->shared.size(); }>},
      {"%lanemask_eq", each<[](const Warp&, int lane) { return kLaneBits[lane]; }>},
      {"%lanemask_lt", each<[](const Warp&, int lane) { return below(lane); }>},
      {"%lanemask_le", each<[](const Warp&, int lane) { return below(lane + 1); }>},
      {"%lanemask_gt", each<[](const Warp&, int lane) { return ~below(lane + 1); }>},
      {"%lanemask_ge", each<[](const Warp&, int lane) { return ~below(lane); }>},
      {"%dynamic_smem_size",
       all<[](const Warp& warp) { return warp.context->launch->dynamic_shared; }>},
  };
  const auto found = specials.find(name);
  return found == specials.end() ? nullptr : found->second;
}

}  // namespace kerncheck::ptx
