#pragma once

#include <optional>
#include <string>

#include "oracle/judge.hpp"
#include "oracle/number.hpp"
#include "oracle/ulp_meter.hpp"

namespace kerncheck::oracle {

inline constexpr Acceptance kAnything{-kInfinity, kInfinity, true};

/// Gathers what is found about one output, element by element and in order.
class Verdicts {
 public:
  Verdicts(const std::string& output, const Tensor& got, const char* route);

  /// Returns true for the first element that does not hold.
  bool add(const Acceptance& accepted, bool holds);
  /// Whether an element with this acceptance has a distance in ULP.
  [[nodiscard]] bool is_measurable(int64_t position, const Acceptance& accepted) const;
  /// `error` is the element less `exact`, to more than a double's precision.
  void measure(int64_t position, const Acceptance& accepted, double exact, double error);
  void measure(const UlpMeter::Elements& elements);
  /// Files the statistics under the case's regime.
  void conclude(const Case& test, Judgement& judgement);

  Miss miss;
  OutputStats stats;

 private:
  const Tensor& got_;
  const FloatFormat* format_;
  std::optional<UlpMeter> meter_;
};

/// How far one output lies from another version of it.
UlpStats distance(const Case& test, const std::string& name, const Tensor& got,
                  const Tensor& other);

/// "y[2, 5]"
std::string element_name(const std::string& name, const Tensor& tensor, int64_t position);

}  // namespace kerncheck::oracle
