#pragma once

// Summaries of numerical error, which can be merged across cases. An ULP (unit in the last place)
// is the gap between neighbouring values of a format.

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace kerncheck {

/// A histogram of errors or widths in ULP, on a log scale. The first bin holds zero, and there are
/// four bins for each doubling.
struct Histogram {
  std::vector<int64_t> bins;

  static constexpr double kLeast = 0x1p-4, kMost = 0x1p64;
  static constexpr size_t kBins = 2 + 4 * (4 + 64);

  /// The exponent and the top two mantissa bits.
  static constexpr uint64_t quarter_of(double size) {
    return (std::bit_cast<uint64_t>(size) - 1) >> 50;
  }
  static constexpr uint64_t bin_of(double size) {
    const double raised = size < kLeast ? kLeast : size;
    return size == 0 ? 0 : 1 + quarter_of(raised < kMost ? raised : kMost) - quarter_of(kLeast);
  }
  /// The largest size that a bin holds.
  static double edge(size_t bin);
  void add(double size);
  void merge(const Histogram& other);
  [[nodiscard]] int64_t count() const;
  /// The edge of the bin where this share of the sizes is reached; 0 if there are none.
  [[nodiscard]] double quantile(double share) const;
};

/// How far floating-point results lie from the exact ones, in ULP of their own format.
struct UlpStats {
  Histogram errors;
  double max = 0;
  double sum = 0;
  double signed_sum = 0;         ///< Positive away from zero.
  double signal = 0, noise = 0;  ///< Sums of squares of the exact values, and of the errors.
  std::string worst;             ///< The element with the largest error, described.

  void merge(const UlpStats& other);
  [[nodiscard]] double mean() const;
  [[nodiscard]] double bias() const;
  [[nodiscard]] double p999() const;
  /// Signal to noise in decibels; infinite if there is no error.
  [[nodiscard]] double sqnr() const;
};

}  // namespace kerncheck
