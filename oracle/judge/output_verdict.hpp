#pragma once

// Collects the results of checking one output's elements.

#include <optional>
#include <string>

#include "oracle/judge/oracle.hpp"
#include "oracle/judge/ulp_meter.hpp"
#include "oracle/numbers/number.hpp"

namespace kerncheck::oracle {

/// The acceptance interval that every value passes.
inline constexpr Acceptance kAnything{-kInfinity, kInfinity, true};

/// Accumulates the mismatch and the statistics of one output. Elements must be added in row-major
/// order, and `conclude` then moves the result into a Judgement.
class OutputVerdict {
 public:
  OutputVerdict(const std::string& output, const Tensor& got, const char* route);

  /// Records the next element. Returns true if it is the output's first wrong element.
  bool add(const Acceptance& accepted, bool holds);
  /// Whether an element with this acceptance has a distance in ULP.
  [[nodiscard]] bool is_measurable(int64_t position, const Acceptance& accepted) const;
  /// `error` is the element less `exact`, to more than a double's precision.
  void measure(int64_t position, const Acceptance& accepted, double exact, double error);
  void measure(const UlpMeter::Elements& elements);
  /// Files the statistics under the case's regime.
  void conclude(const Case& test, Judgement& judgement);

  Mismatch mismatch;
  OutputStats stats;
  bool measures = false;  ///< Every element that can be is measured, so the sensitivity is known.

 private:
  [[nodiscard]] std::optional<double> median_slack();

  const Tensor& got_;
  const FloatFormat* format_;
  std::optional<UlpMeter> meter_;
  // For an even sample of the non-zero elements: how far each could have strayed, over its size.
  std::vector<double> slacks_;
  int64_t stride_;
};

/// How far one output lies from another version of it.
UlpStats distance(const Case& test, const std::string& name, const Tensor& got,
                  const Tensor& other);

/// Names an element, as in "y[2, 5]".
std::string element_name(const std::string& name, const Tensor& tensor, int64_t position);

}  // namespace kerncheck::oracle
