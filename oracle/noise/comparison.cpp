#include "oracle/noise/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "core/util/text.hpp"
#include "oracle/judge/output_verdict.hpp"

namespace kerncheck {

FloatFormat simulated_format(const FloatFormat& narrowest, const Contract& contract) {
  // Eager code rounds to its tensors' dtype after each op. Whether it may is for the intervals to
  // say.
  if (narrowest.mantissa_bits < kF32.mantissa_bits) return narrowest;
  // The simulation itself runs in float64, and must be far more exact than the noise that it makes.
  if (narrowest == kF64) return {kF64.exponent_bits, kF64.mantissa_bits - 8};
  // Three bits fewer cover elementary functions, which may be off by 4 ULP.
  return contract.fast_math ? kTf32 : FloatFormat{kF32.exponent_bits, kF32.mantissa_bits - 3};
}

std::optional<NoiseComparison> compare_errors(const Tensor& got, const std::vector<double>& exact,
                                              const std::vector<std::vector<double>>& shaken) {
  NoiseComparison result;
  std::vector<double> noises(shaken.size()), sizes;
  double count = 0, largest_error = -1;
  for (size_t i = 0; i < exact.size(); ++i) {
    const auto is_known = [&](const std::vector<double>& run) {
      return std::isfinite(run[i] - exact[i]);
    };
    if (!std::ranges::all_of(shaken, is_known)) continue;
    ++count;
    for (size_t run = 0; run < shaken.size(); ++run)
      noises[run] += std::pow(shaken[run][i] - exact[i], 2);
    const double value = got.value(static_cast<int64_t>(i));
    const double error = std::isnan(value) ? HUGE_VAL : std::abs(value - exact[i]);
    result.error += error * error;
    result.signal += exact[i] * exact[i];
    if (exact[i] != 0) sizes.push_back(std::abs(exact[i]));
    if (error <= largest_error) continue;
    largest_error = error;
    result.worst = static_cast<int64_t>(i);
    result.worst_exact = exact[i];
  }
  if (sizes.empty() || 2 * count < static_cast<double>(exact.size())) return std::nullopt;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  result.typical = *middle;
  result.error = std::sqrt(result.error / count);
  result.signal = std::sqrt(result.signal / count);
  // A few runs of a few elements may all happen to round well, which the candidate need not.
  const double last_rounding = info(got.dtype).format->ulp(result.typical) / 4;
  result.noise = std::max(std::sqrt(std::ranges::max(noises) / count), last_rounding);
  return result;
}

Defect describe(const std::string& output, const Tensor& got, const NoiseComparison& comparison) {
  const std::string element = oracle::element_name(output, got, comparison.worst);
  const std::string size =
      std::isfinite(comparison.error)
          ? fmt::format("off by {}, which is {:.0f} times what rounding explains",
                        format_share(comparison.error / comparison.signal),
                        comparison.error / comparison.noise)
          : "not finite, which rounding does not explain";
  return {.kind = kinds::kWrongValue,
          .summary = fmt::format("{} is {}; at worst, {} is {} for {:.6g}", output, size, element,
                                 format_value(got.value(comparison.worst), got.dtype),
                                 comparison.worst_exact),
          .tensor = output,
          .judge = Judge::simulated_rounding,
          .position = comparison.worst,
          .exact = fmt::format("{} = {:.10g}", element, comparison.worst_exact),
          .error = fmt::format("{} was {}", output, size)};
}

}  // namespace kerncheck
