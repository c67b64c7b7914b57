#pragma once

#include <array>

#include "core/numeric/float_format.hpp"
#include "core/results/coverage.hpp"

namespace kerncheck::oracle {

/// Measures how far one output's elements lie from their exact values, and how wide their intervals
/// are, in ULP of the output's format. It takes many elements at a time, in vectorised loops.
class UlpMeter {
 public:
  /// A batch of at most kBatchLength consecutive elements, from position `first`. An element whose
  /// `exact` or `error` is not finite is left out.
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
