#pragma once

#include <functional>

#include "oracle/judge.hpp"

namespace kerncheck {

/// Runs a reference on a case whose floating-point inputs are f64. Its floating-point outputs may
/// come in any precision.
using Rerun = std::function<Outputs(const Case&)>;

/// Judges outputs where there is no graph. The exact value is the reference's in float64, and the
/// interval comes from how far it moves when its inputs are nudged. That is an estimate and no
/// bound, so it is made generous, and lets more faults pass than a graph does.
class RerunOracle {
 public:
  RerunOracle(const Case& test, const Rerun& reference);

  [[nodiscard]] Judgement judge(const Outputs& outputs, const Contract& contract,
                                bool measures) const;

 private:
  const Case& test_;
  Outputs centre_;
  std::map<std::string, std::vector<double>, std::less<>> slopes_;
  const FloatFormat* narrowest_ = &kF64;
  double largest_ = 0;  // Among the inputs.
  double length_ = 1;   // Of the longest axis, which a sum may run along.
};

}  // namespace kerncheck
