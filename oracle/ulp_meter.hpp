#pragma once

#include <array>

#include "core/coverage.hpp"
#include "core/float_format.hpp"

namespace kerncheck::oracle {

/// Gathers the distances in ULP of one output's elements.
class UlpMeter {
 public:
  /// At most kStripLength neighbours. One whose `exact` or `error` is not finite is left out.
  struct Elements {
    int64_t first, count;
    const double* exact;
    const double* error;  ///< The element less `exact`, to more than a double's precision.
    const double* low;    ///< Of its interval. Without one, `error` stands for its size.
    const double* high;
  };

  explicit UlpMeter(const FloatFormat& format) : format_(format) {}

  void add(const Elements& elements);
  /// Leaves `worst` empty.
  [[nodiscard]] UlpStats stats() const;
  [[nodiscard]] Histogram widths() const { return total(widths_); }

  int64_t worst = -1;  ///< The position of the largest distance.
  double worst_exact = 0;

 private:
  // Neighbours mostly fall into one bin, and would each wait for the one before to be counted. The
  // last bin takes what is left out.
  using Counts = std::array<std::array<int64_t, Histogram::kBins + 1>, 2>;

  static void count(Counts& counts, const double* sizes, int64_t size);
  static Histogram total(const Counts& counts);

  const FloatFormat& format_;
  UlpStats sums_;
  Counts errors_{}, widths_{};
};

}  // namespace kerncheck::oracle
