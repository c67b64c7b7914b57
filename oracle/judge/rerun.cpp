#include "oracle/judge/rerun.hpp"

#include <algorithm>
#include <random>

#include "core/util/error.hpp"
#include "oracle/judge/output_verdict.hpp"

namespace kerncheck {
namespace {

using oracle::kInfinity;

constexpr int kDirections = 3;
// Large enough to survive a reference that casts to f32.
constexpr double kNudge = 0x1p-19;
// Past this, a square or a product of three may overflow in f32.
constexpr double kLargestInput = 0x1p40;

// Each floating-point input in f64, moved by up to `nudge` of itself in a direction from `seed`.
// A zero moves too, so that the two signs of `nudge` break any tie both ways.
Case widened(Case test, uint64_t seed, double nudge) {
  std::mt19937_64 random(seed);
  for (auto& [name, slice] : test.tensors) {
    if (!info(slice.tensor.dtype).format || slice.tensor.bytes.empty()) continue;
    Tensor wide = Tensor::zeros(DType::f64, slice.tensor.shape);
    for (int64_t i = 0, size = wide.size(); i < size; ++i) {
      const double value = slice.tensor.value(i);
      const uint64_t word = random();
      const double share =
          nudge * (0.5 + static_cast<double>(word >> 12) * 0x1p-53) * (word % 2 == 0 ? 1 : -1);
      const double reach = std::abs(value) < kF32.min_normal() ? kF32.min_normal() / kNudge : value;
      wide.set_value(i, std::isfinite(value) && nudge != 0 ? value + share * reach : value);
    }
    slice = {std::move(wide), {0, dense_strides(slice.tensor.shape)}};
  }
  return test;
}

}  // namespace

RerunOracle::RerunOracle(const Case& test, const Rerun& reference)
    : test_(test), centre_(reference(widened(test, 0, 0))) {
  for (const auto& [name, slice] : test.tensors) {
    const Tensor& tensor = slice.tensor;
    const DTypeInfo& type = info(tensor.dtype);
    if (type.format && type.bits >= 16 && type.format->mantissa_bits < narrowest_->mantissa_bits)
      narrowest_ = type.format;
    if (tensor.bytes.empty()) continue;
    for (const int64_t extent : tensor.shape)
      length_ = std::max(length_, static_cast<double>(extent));
    for (int64_t i = 0, size = tensor.size(); type.format && i < size; ++i) {
      const double value = tensor.value(i);
      // A mask of -inf is common, and means the same in any precision.
      if (value != -kInfinity)
        largest_ = std::max(largest_, std::isnan(value) ? kInfinity : std::abs(value));
    }
  }
  if (reference(widened(test, 0, 0)) != centre_) {
    throw Unsupported(
        "the reference gives different results for the same inputs, as it would with dropout on");
  }
  for (int run = 0; run < 2 * kDirections; ++run) {
    for (const auto& [name, moved] :
         reference(widened(test, run / 2, run % 2 == 0 ? kNudge : -kNudge))) {
      const Tensor& centre = centre_.at(name);
      std::vector<double>& slopes = slopes_[name];
      slopes.resize(centre.size());
      for (int64_t i = 0; i < std::ssize(slopes); ++i) {
        const double change =
            moved.shape == centre.shape ? std::abs(moved.value(i) - centre.value(i)) : kInfinity;
        slopes[i] = std::max(slopes[i], std::isnan(change) ? kInfinity : change / kNudge);
      }
    }
  }
}

Judgement RerunOracle::judge(const Outputs& outputs, const Contract& contract,
                             bool measures) const {
  const ErrorModel model = ErrorModel::for_floats(contract, *narrowest_, narrowest_ == &kF64);
  const double growth = 32 * model.unit + 2 * model.accumulated(length_) + 2 * model.operand +
                        model.rough_tanh + 0x1p-48;
  // In float64, a reference's casts back to its inputs' dtype do nothing, and so cannot be seen.
  const double hidden_casts =
      narrowest_->mantissa_bits < kF32.mantissa_bits ? narrowest_->ulp(1) : 0;
  // A sound algorithm may subtract terms as large as its inputs, where the function does not.
  const double cancelled = 64 * model.inner_unit * largest_ + length_ * model.tiny;
  Judgement judgement;
  for (const auto& [name, got] : outputs) {
    const Tensor& centre = centre_.at(name);
    const DTypeInfo& type = info(got.dtype);
    // A reference that fixes its own precision is no better than that.
    const FloatFormat* own = info(centre.dtype).format;
    const bool is_discrete = !type.format || type.bits <= 8;
    oracle::OutputVerdict verdict(name, got, "float64");
    verdict.measures = measures && !is_discrete;
    verdict.mismatch.judge = Judge::rerun;
    for (int64_t i = 0, size = got.size(); i < size; ++i) {
      const double exact = centre.value(i);
      const double slope = slopes_.at(name)[i];
      Acceptance accepted = oracle::kAnything;
      if (std::isfinite(exact + slope) && largest_ < std::min(kLargestInput, model.huge) &&
          !(is_discrete && slope > 0)) {
        const double radius = is_discrete ? 0
                                          : growth * (std::abs(exact) + 4 * slope) +
                                                hidden_casts * (std::abs(exact) + slope) +
                                                cancelled + (own ? 2 * own->ulp(exact) : 0);
        const FloatFormat& format = type.format ? *type.format : kF64;
        accepted = {oracle::round_end(exact - radius, format),
                    oracle::round_end(exact + radius, format)};
        if (std::abs(exact) + radius > std::min(type.highest(), model.huge))
          accepted = oracle::kAnything;
      }
      if (verdict.add(accepted, accepted.accepts(got.value(i)))) verdict.mismatch.exact = exact;
      if (measures && !is_discrete && verdict.is_measurable(i, accepted))
        verdict.measure(i, accepted, exact, got.value(i) - exact);
    }
    verdict.conclude(test_, judgement);
  }
  return judgement;
}

NoiseComparisons RerunOracle::compare_with_noise(const Outputs& outputs, const Outputs& as_run,
                                                 const Contract& contract) const {
  NoiseComparisons comparisons;
  for (const auto& [name, got] : outputs) {
    const DTypeInfo& type = info(got.dtype);
    if (!type.format || type.bits < 16 || !as_run.contains(name)) continue;
    const Tensor& centre = centre_.at(name);
    const FloatFormat* own = info(centre.dtype).format;
    const FloatFormat* narrowest = narrowest_;
    for (const FloatFormat* other : {type.format, own}) {
      if (other && other->mantissa_bits < narrowest->mantissa_bits) narrowest = other;
    }
    const double unit = simulated_format(*narrowest, contract).ulp(1) / 2;
    const double summing = length_ * (*narrowest == kF64 ? kF64 : kF32).ulp(1) / 8;
    std::vector<double> exact(got.size());
    std::vector<std::vector<double>> shaken(2, exact);
    for (int64_t i = 0; i < got.size(); ++i) {
      exact[i] = centre.value(i);
      shaken[0][i] = exact[i] + (unit / 2 + summing) * (std::abs(exact[i]) + slopes_.at(name)[i]);
      shaken[1][i] = as_run.at(name).value(i);
    }
    if (const auto comparison = compare_errors(got, exact, shaken)) comparisons[name] = *comparison;
  }
  return comparisons;
}

}  // namespace kerncheck
