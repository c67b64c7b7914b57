#include "ptx/exec/cluster.hpp"

#include <algorithm>

#include "core/util/error.hpp"
#include "ptx/device/launch_limits.hpp"

namespace kerncheck::ptx {
namespace {

static_assert(kFirstPeerWindow + kMaxCluster * kWindowsPerPeer == kFirstSharedWindow);

uint64_t moved_to_window(uint64_t address, size_t window) {
  return address + ((window - window_of(address)) << kNearWindowBits);
}

}  // namespace

Dim3 LaunchContext::corner_of(int64_t block) const {
  Dim3 index = split_index(block, launch->grid);
  for (size_t axis = 0; axis < 3; ++axis) index[axis] -= index[axis] % cluster[axis];
  return index;
}

SharedPlace locate_shared(const Warp& warp, uint64_t address) {
  if (!is_peer_address(address)) return {warp.block, address};
  const DecodedKernel& kernel = *warp.context->kernel;
  const size_t window = window_of(address) - kFirstPeerWindow;
  const size_t rank = window / kWindowsPerPeer, symbol = window % kWindowsPerPeer;
  if (rank >= warp.block->cluster.size() || symbol >= kernel.shared_symbols.size())
    return {nullptr, address};
  return {
      warp.block->cluster[rank],
      moved_to_window(address, window_of(kernel.symbols[kernel.shared_symbols[symbol]].address))};
}

uint64_t address_in_peer(const Warp& warp, uint64_t address, uint64_t rank) {
  const DecodedKernel& kernel = *warp.context->kernel;
  const uint64_t own = locate_shared(warp, address).address;
  if (rank == warp.block->rank) return own;
  if (rank >= kMaxCluster) return 0;
  const size_t symbol =
      std::ranges::find(kernel.shared_symbols, window_of(own),
                        [&](size_t index) { return window_of(kernel.symbols[index].address); }) -
      kernel.shared_symbols.begin();
  if (is_far(own) || symbol >= std::min(kernel.shared_symbols.size(), kWindowsPerPeer)) {
    throw Unsupported(
        "the address {:#x} is mapped to another block, and is in none of the kernel's first {} "
        "shared variables",
        address, kWindowsPerPeer);
  }
  return moved_to_window(own, kFirstPeerWindow + rank * kWindowsPerPeer + symbol);
}

}  // namespace kerncheck::ptx
