#pragma once

#include <cstdint>
#include <vector>

#include "generators/cases.hpp"

namespace kerncheck {

/// Makes the cases that random draws would reach too seldom: large sizes that leave a partial tile.
///
/// A rung of the ladder is a size just past a power of two, such as 129, which is ragged for every
/// smaller tile. Each rung is tried with all dimensions on it together, and with each alone. The
/// last rung has the top of every range. A pass climbs from the cheapest case to the costliest, and
/// later passes take other ragged sizes. The values are normal, positive, or small whole numbers,
/// whose sums are exact at any length.
class SizeLadder {
 public:
  /// If `regimes` is not empty, the values come from those instead.
  SizeLadder(const Domain& domain, const CaseGenerator& generator, std::vector<size_t> regimes,
             uint64_t seed);

  /// Whether no dimension has a range long enough to climb.
  [[nodiscard]] bool empty() const { return climbing_.empty(); }
  /// The choices of the next case. The ladder must not be empty.
  std::vector<uint64_t> next();

 private:
  /// One case to come. The dimensions that `sizes` lacks are drawn at random.
  struct Rung {
    Dims sizes;
    size_t regime;
  };

  void plan_pass();

  const Domain& domain_;
  const CaseGenerator& generator_;
  std::vector<size_t> regimes_;
  Random random_;
  Dims tops_;
  Dims climbing_;            // The tops of the dimensions with long ranges.
  std::vector<Rung> rungs_;  // What is left of this pass, the next one last.
  size_t passes_ = 0;
};

}  // namespace kerncheck
