#include "ptx/sampling/block_sample.hpp"

#include <algorithm>
#include <set>

#include "core/util/random.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kRandomBlocks = 4;

// How far through its tensor each boundary lies, from 0 to 1.
std::set<double> boundary_shares(std::span<const TensorExtent> tensors) {
  std::set<double> shares;
  for (const auto& [elements, element_bytes] : tensors) {
    for (const double boundary : {0x1p31, 0x1p32, 0x1p31 / element_bytes, 0x1p32 / element_bytes}) {
      if (boundary < static_cast<double>(elements))
        shares.insert(boundary / static_cast<double>(elements));
    }
  }
  return shares;
}

}  // namespace

std::vector<int64_t> sample_blocks(const Dim3& grid, std::span<const TensorExtent> tensors) {
  const int64_t count = volume(grid);
  const Dim3 steps{1, grid[0], grid[0] * grid[1]};
  std::vector<int64_t> sample;
  const auto add = [&](int64_t number) {
    if (number >= 0 && number < count && std::ranges::count(sample, number) == 0)
      sample.push_back(number);
  };
  add(count - 1);
  // A grid for ragged groups is an upper bound, and its last blocks return at once. These come
  // early, since the sample ends once its blocks have done enough work.
  for (const int64_t sixteenths : {15, 12, 8}) {
    int64_t number = 0;
    for (size_t axis = 0; axis < grid.size(); ++axis)
      number += grid[axis] * sixteenths / 16 * steps[axis];
    add(number);
  }
  add(0);
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    add((grid[axis] - 1) * steps[axis]);
    add(count - 1 - (grid[axis] - 1) * steps[axis]);
  }
  // Any one axis of the grid may be the one that runs through a tensor, or all may in turn.
  for (const double share : boundary_shares(tensors)) {
    const auto around = [&](int64_t size, int64_t step) {
      const auto index = static_cast<int64_t>(share * static_cast<double>(size));
      for (int64_t near = index - 1; near <= index + 1; ++near) add(near * step);
    };
    around(count, 1);
    for (size_t axis = 0; axis < grid.size(); ++axis) around(grid[axis], steps[axis]);
  }
  Random random(count);
  for (int i = 0; i < kRandomBlocks && count > 0; ++i) add(random.below(count));
  return sample;
}

}  // namespace kerncheck::ptx
