#include "core/case.hpp"

#include "core/text.hpp"

namespace kerncheck {

std::string describe(const Dims& dims) {
  return join(dims, ", ",
              [](const auto& dim) { return fmt::format("{}={}", dim.first, dim.second); });
}

}  // namespace kerncheck
