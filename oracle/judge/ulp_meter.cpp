#include "oracle/judge/ulp_meter.hpp"

#include <algorithm>

#include "oracle/numbers/vectors.hpp"

namespace kerncheck::oracle {
namespace {

struct Distances {
  std::array<double, kBatchLength> sizes, widths;  // Negative for those that are left out.
};

// The loops are kept apart, since the compiler makes a tangle of many choices in one.
template <bool kHasIntervals>
[[gnu::always_inline]] inline void find_distances(const UlpMeter::Elements& elements,
                                                  const FloatFormat& format, Distances& out) {
  // A flush is allowed below this, and would count as millions of ULP.
  const double least = 2 * (format == kF64 ? kF64 : kF32).min_normal();
  const double min_normal = format.min_normal(), half_steps = 0.5 / format.ulp(1);
  const double *exacts = elements.exact, *errors = elements.error;
  const double *lows = elements.low, *highs = elements.high;
  const int64_t count = elements.count;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const double exact = exacts[i], error = errors[i], size = std::abs(exact);
    const double reach = kHasIntervals ? greater(-lows[i], highs[i]) : error;
    const bool counts = ((size >= least) | (size == 0)) & (size + std::abs(error) < HUGE_VAL);
    // An exact zero has no ULP of its own, so it takes that of its interval.
    const double power = greater(binade(exact != 0 ? exact : reach), min_normal);
    const auto twice_inverse =
        std::bit_cast<double>((uint64_t{0x7ff} << 52) - std::bit_cast<uint64_t>(power));
    out.sizes[i] = counts ? lesser(std::abs(error) * twice_inverse * half_steps, 0x1p64) : -1;
    if constexpr (kHasIntervals)
      out.widths[i] = counts ? (highs[i] - lows[i]) * twice_inverse * half_steps : -1;
  }
}

// Returns the largest.
KERNCHECK_VECTORISED double measure_strip(const UlpMeter::Elements& elements,
                                          const FloatFormat& format, Distances& out,
                                          UlpStats& sums) {
  elements.low ? find_distances<true>(elements, format, out)
               : find_distances<false>(elements, format, out);
  const double *exacts = elements.exact, *errors = elements.error;
  const int64_t count = elements.count;
  double most = -1, sum = 0, signed_sum = 0, signal = 0, noise = 0;
#pragma omp simd reduction(max : most) reduction(+ : sum, signed_sum, signal, noise)
  for (int64_t i = 0; i < count; ++i) {
    const double exact = exacts[i], error = errors[i], shown = out.sizes[i],
                 kept = greater(shown, 0);
    most = greater(most, shown);
    sum += kept;
    signed_sum += std::copysign(kept, error) * std::copysign(1.0, exact + 0.0);
    const bool can_square = (shown >= 0) & (std::abs(exact) + std::abs(error) < 0x1p400);
    signal += can_square ? exact * exact : 0;
    noise += can_square ? error * error : 0;
  }
  sums.sum += sum;
  sums.signed_sum += signed_sum;
  sums.signal += signal;
  sums.noise += noise;
  return most;
}

// A negative size falls in bin 1, and is moved from there to the bin past the last.
KERNCHECK_VECTORISED void find_bins(const double* sizes, int64_t count, uint64_t* bins) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    bins[i] = Histogram::bin_of(sizes[i]) + (sizes[i] < 0 ? Histogram::kBins - 1 : 0);
}

}  // namespace

void UlpMeter::add(const Elements& elements) {
  Distances found;
  const double most = measure_strip(elements, format_, found, sums_);
  count(errors_, found.sizes.data(), elements.count);
  if (elements.low) count(widths_, found.widths.data(), elements.count);
  if (most < 0 || (worst >= 0 && most <= sums_.max)) return;
  const int64_t place = std::ranges::find(found.sizes, most) - found.sizes.begin();
  sums_.max = most;
  worst = elements.first + place;
  worst_exact = elements.exact[place];
}

void UlpMeter::count(Counts& counts, const double* sizes, int64_t size) {
  std::array<uint64_t, kBatchLength> bins;
  find_bins(sizes, size, bins.data());
  for (int64_t i = 1; i < size; i += 2) {
    ++counts[0][bins[i - 1]];
    ++counts[1][bins[i]];
  }
  if (size % 2 == 1) ++counts[0][bins[size - 1]];
}

Histogram UlpMeter::total(const Counts& counts) {
  Histogram histogram{std::vector<int64_t>(Histogram::kBins)};
  for (size_t bin = 0; bin < Histogram::kBins; ++bin)
    histogram.bins[bin] = counts[0][bin] + counts[1][bin];
  while (!histogram.bins.empty() && histogram.bins.back() == 0) histogram.bins.pop_back();
  return histogram;
}

UlpStats UlpMeter::stats() const {
  UlpStats stats = sums_;
  stats.errors = total(errors_);
  return stats;
}

}  // namespace kerncheck::oracle
