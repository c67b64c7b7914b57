#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/case.hpp"

namespace kerncheck::ptx {

using Dim3 = std::array<int64_t, 3>;

/// One tensor argument. If its slice has no contents, it starts uninitialised.
struct Buffer {
  enum class Role : uint8_t { input, output, scratch };

  std::string name;
  Role role = Role::input;
  const Slice* slice = nullptr;
  bool any_store_may_win = false;  ///< As in a scatter whose indices repeat.
};

/// Whose arithmetic the executor's matrix instructions follow.
enum class TensorCores : uint8_t { a100, h100 };

/// A kernel call, the same for the executor and for a GPU.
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
  bool lanes_in_step = false;  ///< Its language cannot part a warp's lanes, nor has it __syncwarp.
  std::optional<double> seconds;  ///< After this long the executor gives up.
};

inline int64_t volume(const Dim3& size) { return element_count({size[0], size[1], size[2]}); }

}  // namespace kerncheck::ptx
