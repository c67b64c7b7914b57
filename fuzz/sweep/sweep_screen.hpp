#pragma once

#include <optional>
#include <span>

#include "oracle/judge/oracle.hpp"

namespace kerncheck {

/// The judge for `kerncheck sweep`, which must take a few nanoseconds for each of four billion
/// results. Where the C library has the function in float64, that gives the distance in ULP, to
/// within 2^-25 ULP, and clears the results that every contract allows. The oracle judges the rest.
class SweepScreen {
 public:
  /// The graph computes y from x.
  SweepScreen(const Graph& graph, const DTypeInfo& type, const Contract& contract);

  /// The results for the bit patterns from `first` on.
  void take(uint64_t first, std::span<const uint32_t> results);

  [[nodiscard]] OutputStats stats() const;
  [[nodiscard]] std::optional<uint64_t> first_wrong() const { return first_wrong_; }

 private:
  bool clears(uint64_t input, uint64_t result);

  const DTypeInfo& type_;
  Oracle oracle_;
  double (*exact_)(double) = nullptr;
  double allowed_;  // In ULP.
  OutputStats stats_{.route = "interval"};
  UlpStats ulp_;
  std::optional<uint64_t> first_wrong_;
};

}  // namespace kerncheck
