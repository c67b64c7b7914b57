#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "ptx/device/launch.hpp"
#include "ptx/device/launch_limits.hpp"

namespace kerncheck::ptx {

/// The GPU that stands for one architecture, with the figures of NVIDIA's data sheets and of CUDA's
/// programming guide.
struct Architecture {
  int number;
  const char* model;
  int multiprocessors, threads_per_multiprocessor, blocks_per_multiprocessor;
  int memory_gib, l2_mib;
  TensorCores tensor_cores;

  [[nodiscard]] std::string name() const { return "sm_" + std::to_string(number); }
  [[nodiscard]] int64_t max_shared() const { return max_shared_bytes(name()); }
  /// What the driver takes of each block's shared memory.
  [[nodiscard]] int64_t reserved_shared() const { return number >= 80 ? 1024 : 0; }
  [[nodiscard]] int64_t shared_per_multiprocessor() const {
    return max_shared() + reserved_shared();
  }
  [[nodiscard]] uint64_t memory_bytes() const { return static_cast<uint64_t>(memory_gib) << 30; }

  /// How many such blocks one multiprocessor holds at once.
  [[nodiscard]] int resident_blocks(int64_t threads, int registers, int64_t shared) const {
    const int64_t rounded = (threads + 31) / 32 * 32,
                  taken = (shared + 127) / 128 * 128 + reserved_shared();
    return static_cast<int>(
        std::min<int64_t>({blocks_per_multiprocessor, threads_per_multiprocessor / rounded,
                           max_threads_with(registers) / rounded,
                           shared_per_multiprocessor() / std::max<int64_t>(taken, 1)}));
  }
};

inline constexpr std::array kArchitectures{
    Architecture{75, "T4", 40, 1024, 16, 16, 4, TensorCores::a100},
    Architecture{80, "A100", 108, 2048, 32, 80, 40, TensorCores::a100},
    Architecture{86, "A10", 72, 1536, 16, 24, 6, TensorCores::a100},
    Architecture{89, "L4", 58, 1536, 24, 24, 48, TensorCores::ada},
    Architecture{90, "H100", 132, 2048, 32, 80, 50, TensorCores::h100},
};

}  // namespace kerncheck::ptx
