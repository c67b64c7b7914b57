#pragma once

// The second judge: a candidate's error beside the noise of rounding.
//
// Acceptance intervals are worst cases. They grow with every layer, and after a transformer block
// in bf16 they accept anything. Real rounding errors mostly cancel, and stay small at any depth. So
// where the intervals are too wide, the oracle runs the reference in float64 several times with
// rounding simulated (simulation.hpp), and takes the largest error of those runs as the noise. A
// correct candidate errs by about as much as that, or less. One whose error is kSuspectRatio times
// as large is suspected.
//
// That is a statistical statement and no proof, and it holds only for tame inputs, on which nothing
// saturates or cancels by design. So the search asks only about normal and small inputs, and
// reports a finding only if fresh inputs agree (fuzz/kernels/second_judge.hpp).

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/finding.hpp"
#include "core/results/power.hpp"
#include "oracle/intervals/contract.hpp"

namespace kerncheck {

inline constexpr double kSuspectRatio = 4;

/// One output's error and the noise of rounding, each as a root mean square over its elements.
struct NoiseComparison {
  double error = 0;
  double noise = 0;
  double signal = 0;       ///< The root mean square of the exact values.
  double typical = 0;      ///< The median size of those that are not zero.
  int64_t worst = 0;       ///< The position of the element with the largest error,
  double worst_exact = 0;  ///< and its exact value.

  [[nodiscard]] bool is_suspect() const { return !(error <= kSuspectRatio * noise); }
  /// See Sensitivity::error. The median keeps a few large elements from vouching for the rest.
  [[nodiscard]] double sensitivity() const {
    return std::min((kSuspectRatio + 1) * noise / typical, Sensitivity::kBlind);
  }
};

/// By output. One that cannot be compared, such as an integer, is left out.
using NoiseComparisons = std::map<std::string, NoiseComparison>;

/// The format whose roundings stand for those of code that keeps `contract`, where `narrowest` is
/// the least precise format of its tensors.
FloatFormat simulated_format(const FloatFormat& narrowest, const Contract& contract);

/// Compares the error of `got` with those of the `shaken` runs. It leaves out each element that
/// some run could not give a finite value, and returns nothing if that is most of them, or all are
/// zero.
std::optional<NoiseComparison> compare_errors(const Tensor& got, const std::vector<double>& exact,
                                              const std::vector<std::vector<double>>& shaken);

/// The wrong value that a suspect comparison stands for.
Defect describe(const std::string& output, const Tensor& got, const NoiseComparison& comparison);

}  // namespace kerncheck
