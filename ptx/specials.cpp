#include "ptx/builder.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint32_t kMultiprocessors = 108;  // As on an A100.

template <auto value>
void each(const Warp& warp, Lanes<uint32_t>& lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane] = value(warp, lane);
}

template <auto value>
void all(const Warp& warp, Lanes<uint32_t>& lanes) {
  lanes.fill(static_cast<uint32_t>(value(warp)));
}

template <size_t axis>
void thread_index(const Warp& warp, Lanes<uint32_t>& lanes) {
  const Dim3 size = warp.machine->launch->block;
  Dim3 index = warp.thread_index(0);
  if (index[0] + kWarpSize <= size[0]) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      lanes[lane] = static_cast<uint32_t>(index[axis]) + (axis == 0 ? lane : 0);
    return;
  }
  for (uint32_t& value : lanes) {
    value = static_cast<uint32_t>(index[axis]);
    if (++index[0] == size[0]) index = {0, index[1] + 1, index[2]};
    if (index[1] == size[1]) index = {0, 0, index[2] + 1};
  }
}

template <size_t axis>
int64_t block_index(const Warp& warp) {
  return split_index(warp.block->number, warp.machine->launch->grid)[axis];
}

template <Dim3 Launch::* size, size_t axis>
int64_t extent(const Warp& warp) {
  return (warp.machine->launch->*size)[axis];
}

uint32_t below(int lane) { return static_cast<uint32_t>(low_bits(lane)); }

}  // namespace

decltype(Special::fill) find_special(const std::string& name) {
  static const std::map<std::string, decltype(Special::fill)> specials = {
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
      {"WARP_SZ", all<[](const Warp&) { return kWarpSize; }>},
      {"%laneid", each<[](const Warp&, int lane) { return lane; }>},
      {"%warpid", all<[](const Warp& warp) { return warp.index; }>},
      {"%nwarpid", all<[](const Warp&) { return 64; }>},
      {"%smid", all<[](const Warp& warp) { return warp.block->number % kMultiprocessors; }>},
      {"%nsmid", all<[](const Warp&) { return kMultiprocessors; }>},
      {"%lanemask_eq", each<[](const Warp&, int lane) { return kLaneBits[lane]; }>},
      {"%lanemask_lt", each<[](const Warp&, int lane) { return below(lane); }>},
      {"%lanemask_le", each<[](const Warp&, int lane) { return below(lane + 1); }>},
      {"%lanemask_gt", each<[](const Warp&, int lane) { return ~below(lane + 1); }>},
      {"%lanemask_ge", each<[](const Warp&, int lane) { return ~below(lane); }>},
      {"%dynamic_smem_size",
       all<[](const Warp& warp) { return warp.machine->launch->dynamic_shared; }>},
  };
  const auto found = specials.find(name);
  return found == specials.end() ? nullptr : found->second;
}

}  // namespace kerncheck::ptx
