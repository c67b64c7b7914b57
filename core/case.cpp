#include "core/case.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace kerncheck {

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

std::string describe(const Dims& dims) {
  return join(dims, ", ",
              [](const auto& dim) { return fmt::format("{}={}", dim.first, dim.second); });
}

}  // namespace kerncheck
