#pragma once

// How the blocks of a cluster name each other's shared memory. A block's own variables have the
// same addresses in every block, and a peer's have a window for each rank.

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// A shared address, as the block that holds its bytes would name it.
struct SharedPlace {
  Block* block;  ///< Null if the cluster has no such block.
  uint64_t address;
};

/// For an address that `warp` holds, in its own block or in a peer.
SharedPlace locate_shared(const Warp& warp, uint64_t address);

/// What `mapa` gives: the address by which `warp` reaches the same place in the block of `rank`.
/// For a rank that no cluster has, that is null.
uint64_t address_in_peer(const Warp& warp, uint64_t address, uint64_t rank);

}  // namespace kerncheck::ptx
