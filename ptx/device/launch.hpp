#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/domain/case.hpp"

namespace kerncheck::ptx {

/// The size of a grid or a block, or a position in one, as x, y and z.
using Dim3 = std::array<int64_t, 3>;

/// One tensor argument of a case, which whoever runs the launch must allocate. If its slice has no
/// contents, it starts uninitialised.
struct Buffer {
  /// An input may not be stored to, an output must be wholly written, and scratch is not judged.
  enum class Role : uint8_t { input, output, scratch };

  std::string name;
  Role role = Role::input;
  const TensorSlice* slice = nullptr;
  bool any_store_may_win = false;  ///< Stores from one line may race, as in a scatter.
};

/// The GPU whose rounding the executor's matrix instructions reproduce.
enum class TensorCores : uint8_t { a100, ada, h100 };

/// One call of a kernel: its grid, its parameters, and the tensors to allocate for it. The executor
/// and a real GPU take the same description. A caller with allocations of its own on a Device has
/// no buffers, and puts their addresses in `parameters`.
struct Launch {
  /// A place in `parameters` that the device fills with the address of a buffer's first element.
  struct Pointer {
    size_t offset;
    size_t buffer;
  };

  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  int64_t dynamic_shared = 0;
  std::vector<uint8_t> parameters;
  std::vector<Pointer> pointers;
  std::vector<Buffer> buffers;
  uint64_t schedule = 0;  ///< See Case::schedule.
  TensorCores tensor_cores = TensorCores::a100;
  /// A warp's accesses count as ordered with no __syncwarp, for a language such as Triton that has
  /// no such barrier and cannot make lanes diverge.
  bool lanes_in_step = false;
  /// Stores from one line may race if their addresses come from memory, as a scatter's do.
  bool scatters_may_race = false;
  /// A stalled launch goes on until its state repeats, for a caller that cannot shrink it instead.
  bool proves_hangs = false;
  uint64_t grid_barrier = 0;  ///< For a cooperative launch: the address of eight bytes of zeros.
  int multiprocessors = 108;
  /// Unless it is empty, only these blocks run, with their clusters and in this order, and
  /// outputs need not be complete. Those after the first two run only while the launch has taken
  /// fewer than `sample_steps` warp instructions.
  std::vector<int64_t> sample;
  uint64_t sample_steps = 0;
  std::optional<double> seconds;  ///< After this long the executor gives up.
  std::optional<Dim3> cluster;    ///< If the launch gives a size for its clusters.
  /// It may start before the launch ahead of it has ended, up to its `griddepcontrol.wait`.
  bool starts_early = false;
};

inline int64_t volume(const Dim3& size) { return element_count({size[0], size[1], size[2]}); }

}  // namespace kerncheck::ptx
