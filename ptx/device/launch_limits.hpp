#pragma once

// What a launch may ask of each GPU architecture, from the tables in CUDA's programming guide.

#include <string>

#include "core/util/text.hpp"
#include "ptx/device/launch.hpp"

namespace kerncheck {

inline constexpr int64_t kMaxBlockThreads = 1024;
inline constexpr ptx::Dim3 kMaxGrid{0x7fffffff, 65535, 65535};
inline constexpr ptx::Dim3 kMaxBlock{1024, 1024, 64};

/// Of the blocks in a cluster: what every GPU allows, and what an H100 does when it is asked.
inline constexpr int64_t kMaxPortableCluster = 8, kMaxCluster = 16;

/// Why no GPU would start this grid in clusters of this size, or an empty string.
inline std::string why_no_clusters(const ptx::Dim3& grid, const ptx::Dim3& cluster, int64_t most) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (cluster[axis] < 1 || grid[axis] % cluster[axis] != 0)
      return "the grid (" + join(grid) + ") is no multiple of the cluster (" + join(cluster) + ")";
  }
  if (ptx::volume(cluster) <= most) return "";
  return "the cluster (" + join(cluster) + ") has more than " + std::to_string(most) + " blocks";
}

/// 90 for "sm_90" and for "sm_90a".
inline int arch_number(const std::string& arch) {
  return static_cast<int>(std::strtol(&arch[3], nullptr, 10));
}

/// The most shared memory that one block can get, static and dynamic together, once the host has
/// asked for more than the default.
inline int64_t max_shared_bytes(const std::string& arch) {
  const int number = arch_number(arch);
  int64_t kibibytes = 227;
  if (number < 80) kibibytes = number < 70 ? 48 : 96;
  if (number == 75) kibibytes = 64;
  if (number / 10 == 8 || number / 10 == 12) kibibytes = number == 80 || number == 87 ? 163 : 99;
  return kibibytes * 1024;
}

/// The largest block of threads that each use this many registers. A multiprocessor has four
/// partitions of 16,384 registers, and gives them to whole warps, in units of 256.
inline int64_t max_threads_with(int registers) {
  const int64_t per_warp = std::max<int64_t>((int64_t{registers} * 32 + 255) / 256, 1) * 256;
  return 16384 / per_warp * 4 * 32;
}

}  // namespace kerncheck
