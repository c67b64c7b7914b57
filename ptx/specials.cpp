#include "ptx/builder.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint32_t kMultiprocessors = 108;  // As on an A100.

template <size_t axis>
uint32_t thread_index(const Warp& warp, int lane) {
  const Dim3& size = warp.machine->launch->block;
  if (size[1] == 1 && size[2] == 1) return axis == 0 ? warp.index * kWarpSize + lane : 0;
  return static_cast<uint32_t>(warp.thread_index(lane)[axis]);
}

template <size_t axis>
uint32_t block_index(const Warp& warp, int /*lane*/) {
  const Dim3& size = warp.machine->launch->grid;
  if (size[1] == 1 && size[2] == 1) return axis == 0 ? warp.block->number : 0;
  return static_cast<uint32_t>(split_index(warp.block->number, size)[axis]);
}

template <Dim3 Launch::* size, size_t axis>
uint32_t extent(const Warp& warp, int /*lane*/) {
  return static_cast<uint32_t>((warp.machine->launch->*size)[axis]);
}

uint32_t below(int lane) { return static_cast<uint32_t>(low_bits(lane)); }

}  // namespace

decltype(Special::value) find_special(const std::string& name) {
  static const std::map<std::string, decltype(Special::value)> specials = {
      {"%tid.x", thread_index<0>},
      {"%tid.y", thread_index<1>},
      {"%tid.z", thread_index<2>},
      {"%ctaid.x", block_index<0>},
      {"%ctaid.y", block_index<1>},
      {"%ctaid.z", block_index<2>},
      {"%ntid.x", extent<&Launch::block, 0>},
      {"%ntid.y", extent<&Launch::block, 1>},
      {"%ntid.z", extent<&Launch::block, 2>},
      {"%nctaid.x", extent<&Launch::grid, 0>},
      {"%nctaid.y", extent<&Launch::grid, 1>},
      {"%nctaid.z", extent<&Launch::grid, 2>},
      {"WARP_SZ", [](const Warp&, int) -> uint32_t { return kWarpSize; }},
      {"%laneid", [](const Warp&, int lane) -> uint32_t { return lane; }},
      {"%warpid", [](const Warp& warp, int) -> uint32_t { return warp.index; }},
      {"%nwarpid", [](const Warp&, int) -> uint32_t { return 64; }},
      {"%smid",
       [](const Warp& warp, int) -> uint32_t { return warp.block->number % kMultiprocessors; }},
      {"%nsmid", [](const Warp&, int) { return kMultiprocessors; }},
      {"%lanemask_eq", [](const Warp&, int lane) { return kLaneBits[lane]; }},
      {"%lanemask_lt", [](const Warp&, int lane) { return below(lane); }},
      {"%lanemask_le", [](const Warp&, int lane) { return below(lane + 1); }},
      {"%lanemask_gt", [](const Warp&, int lane) { return ~below(lane + 1); }},
      {"%lanemask_ge", [](const Warp&, int lane) { return ~below(lane); }},
      {"%dynamic_smem_size",
       [](const Warp& warp, int) -> uint32_t { return warp.machine->launch->dynamic_shared; }},
  };
  const auto found = specials.find(name);
  return found == specials.end() ? nullptr : found->second;
}

}  // namespace kerncheck::ptx
