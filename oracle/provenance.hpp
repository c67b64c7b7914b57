#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/case.hpp"
#include "core/repertoire.hpp"

namespace kerncheck {

/// Where the elements of each step of a program come from. It follows index maps and pickers, and
/// so knows no op by name. Indices and masks are not data.
class Provenance {
 public:
  using Steps = uint64_t;  ///< A bit for each step.

  explicit Provenance(const Case& test);

  /// Whether a step only hands on elements of its inputs, maybe in another dtype.
  [[nodiscard]] bool hands_on(size_t step) const { return !carriers_[step].empty(); }
  /// The inputs whose elements such a step could hand on, whatever its indices.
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
