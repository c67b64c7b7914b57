#pragma once

// The fallback oracle, for a reference function that cannot be traced into a graph.

#include <functional>

#include "oracle/judge/oracle.hpp"
#include "oracle/noise/comparison.hpp"

namespace kerncheck {

/// Runs a reference on a case whose floating-point inputs are f64. Its floating-point outputs may
/// come in any precision.
using Rerun = std::function<Outputs(const Case&)>;

/// Judges outputs by running the reference again in float64. That result is the centre of each
/// interval, and the width comes from how far it moves when the inputs are nudged. The width is an
/// estimate and not a bound, so it is generous, and more faults pass than under an Oracle.
class RerunOracle {
 public:
  RerunOracle(const Case& test, const Rerun& reference);

  [[nodiscard]] Judgement judge(const Outputs& outputs, const Contract& contract,
                                bool measures) const;

  /// The second judge, with no graph to simulate. The noise is the larger of two estimates: how far
  /// a rounding of the inputs moves the result, and the error of `as_run`, which holds the
  /// reference's own outputs in the case's dtypes.
  [[nodiscard]] NoiseComparisons compare_with_noise(const Outputs& outputs, const Outputs& as_run,
                                                    const Contract& contract) const;

 private:
  const Case& test_;
  Outputs centre_;
  std::map<std::string, std::vector<double>, std::less<>> slopes_;
  const FloatFormat* narrowest_ = &kF64;
  double largest_ = 0;  // Among the inputs.
  double length_ = 1;   // Of the longest axis, which a sum may run along.
};

}  // namespace kerncheck
