#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/domain/case.hpp"
#include "core/graphs/capabilities.hpp"
#include "core/graphs/lowering.hpp"

namespace kerncheck {

/// Says where each element of a step that moves data may come from. It refers to its arguments.
Picker picker_for(const Case& test, const Step& step, const BoundStep& bound);

/// Records, for each element of each step of a program, which leaves or computing steps it was
/// moved from. It follows the ops' index maps and pickers, and so knows no op by name. An index or
/// a mask does not count as a source.
class Provenance {
 public:
  using Steps = uint64_t;  ///< A set of steps, with one bit for each.

  explicit Provenance(const Case& test);

  /// Whether a step only passes on elements of its inputs, maybe in another dtype.
  [[nodiscard]] bool passes_on(size_t step) const { return !carriers_[step].empty(); }
  /// The inputs whose elements such a step could pass on, whatever its indices.
  [[nodiscard]] const std::vector<size_t>& carriers(size_t step) const { return carriers_[step]; }
  /// For each element: the leaves and computing steps that it may be an element of.
  [[nodiscard]] const std::vector<Steps>& sources(size_t step) const { return sources_[step]; }
  /// The inputs that at least one element does come from.
  [[nodiscard]] Steps used(size_t step) const { return used_[step]; }

 private:
  void follow(const Case& test, size_t step);

  std::vector<std::vector<size_t>> carriers_;
  std::vector<std::vector<Steps>> sources_;
  std::vector<Steps> used_;
};

}  // namespace kerncheck
