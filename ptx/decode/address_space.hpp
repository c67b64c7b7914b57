#pragma once

// The executor's address space is cut into windows, and each variable or allocation sits in the
// middle of a window of its own. So an address names its owner with one shift, and an access that
// strays either way is still blamed on the right owner.
//
// Near windows lie below 2^32, because PTX may hold the address of shared, local, constant or
// parameter memory in 32 bits. Such an address is a valid generic address as it is.
//
//   near window (1 MiB)   holds                          far window (4 TiB)    holds
//   0 .. 1023             a kernel's first symbols       0 .. 3 * 2^20 - 1     device allocations
//   1024 .. 2047          other blocks' shared symbols   3 * 2^20 and above    a kernel's later
//   2048 .. 3071          its later shared symbols                             local symbols
//   3072 .. 4094          its module's constants
//
// The low 18 bits of a shared address are its offset in the block's shared memory, as on a GPU.
// Swizzles and the descriptors of `wgmma` depend on that.

#include <cstddef>
#include <cstdint>

namespace kerncheck::ptx {

inline constexpr int kNearWindowBits = 20;
inline constexpr int kFarWindowBits = 42;

inline constexpr int64_t kSharedOffsets = int64_t{1} << 18;

/// Each rank in a cluster has this many windows, one for each of the kernel's shared symbols.
inline constexpr size_t kWindowsPerPeer = 64;
inline constexpr size_t kFirstPeerWindow = 1024;
inline constexpr size_t kFirstSharedWindow = 2048;
inline constexpr size_t kFirstConstantWindow = 3072;
inline constexpr size_t kNearWindows = (size_t{1} << (32 - kNearWindowBits)) - 1;
inline constexpr size_t kAllocationWindows = size_t{3} << 20;
inline constexpr size_t kFarWindows = (size_t{1} << (64 - kFarWindowBits)) - 1;

/// What fits between the middle of a window and its end.
inline constexpr int64_t kMaxNearBytes = int64_t{1} << (kNearWindowBits - 1);
inline constexpr int64_t kMaxFarBytes = int64_t{1} << (kFarWindowBits - 1);

constexpr uint64_t near_address(size_t window) { return (2 * window + 3) << (kNearWindowBits - 1); }
constexpr uint64_t far_address(size_t window) { return (2 * window + 3) << (kFarWindowBits - 1); }

constexpr bool is_far(uint64_t address) { return address >> 32 != 0; }

/// A process's own addresses have this many bits.
inline constexpr int kHostAddressBits = 47;
constexpr bool is_host_address(uint64_t address) { return address >> kHostAddressBits == 0; }

/// An address below the first window, such as null, gives a number larger than any window's.
constexpr size_t window_of(uint64_t address) {
  return (address >> (is_far(address) ? kFarWindowBits : kNearWindowBits)) - 1;
}

/// Whether an address lies in the shared memory of another block of the cluster.
constexpr bool is_peer_address(uint64_t address) {
  return !is_far(address) && window_of(address) >= kFirstPeerWindow &&
         window_of(address) < kFirstSharedWindow;
}

}  // namespace kerncheck::ptx
