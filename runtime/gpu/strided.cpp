#include "runtime/gpu/strided.hpp"

#include <algorithm>

namespace kerncheck::runtime {

uint64_t Strided::span() const {
  if (std::ranges::count(sizes, 0) > 0) return 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return (last + 1) * element_bytes;
}

ptx::ByteRanges Strided::bytes(uint64_t first) const {
  if (span() == 0) return {};
  std::vector<std::pair<int64_t, int64_t>> axes;
  axes.reserve(sizes.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) axes.emplace_back(strides[axis], sizes[axis]);
  std::ranges::sort(axes);
  // Axes that leave no gap lengthen each run, and the others repeat it.
  int64_t run = 1;
  Strided starts{.element_bytes = element_bytes};
  for (const auto& [stride, size] : axes) {
    if (stride <= run) {
      run += (size - 1) * stride;
    } else {
      starts.sizes.insert(starts.sizes.begin(), size);
      starts.strides.insert(starts.strides.begin(), stride);
    }
  }
  ptx::ByteRanges ranges;
  starts.for_each(first, [&](uint64_t at) { ranges.emplace_back(at, at + run * element_bytes); });
  ptx::normalize(ranges);
  return ranges;
}

}  // namespace kerncheck::runtime
