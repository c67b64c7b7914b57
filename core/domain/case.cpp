#include "core/domain/case.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck {

bool TensorSlice::is_expanded() const { return std::ranges::count(layout.strides, 0) > 0; }

void TensorSlice::repeat_expanded() {
  if (tensor.bytes.empty() || !is_expanded()) return;
  IndexMap firsts{tensor.shape, dense_strides(tensor.shape)};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (layout.strides[axis] == 0) firsts.strides[axis] = 0;
  }
  for (int64_t i = 0; const int64_t first : firsts.positions())
    tensor.set_bits(i++, tensor.bits(first));
}

std::string Case::regime() const {
  std::pair<bool, size_t> best;
  std::string name;
  for (const auto& [key, slice] : tensors) {
    const auto& bytes = slice.tensor.bytes;
    const std::pair rank(std::ranges::any_of(bytes, std::identity{}), bytes.size());
    if (slice.regime.empty() || (!name.empty() && rank <= best)) continue;
    best = rank;
    name = slice.regime;
  }
  return name;
}

double memory_of(const Case& test) {
  double bytes = 0;
  for (const auto& [name, slice] : test.tensors)
    bytes += static_cast<double>(slice.view().span()) * info(slice.tensor.dtype).bytes();
  return bytes;
}

std::string describe(const Dims& dims) {
  return join(dims, ", ",
              [](const auto& dim) { return fmt::format("{}={}", dim.first, dim.second); });
}

}  // namespace kerncheck
