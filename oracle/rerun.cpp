#include "oracle/rerun.hpp"

#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "oracle/verdicts.hpp"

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
  const Arithmetic rules = Arithmetic::for_floats(contract, *narrowest_, narrowest_ == &kF64);
  const double growth = 32 * rules.unit + 2 * rules.accumulated(length_) + 2 * rules.operand +
                        rules.rough_tanh + 0x1p-48;
  // In float64, a reference's casts back to its inputs' dtype do nothing, and so cannot be seen.
  const double hidden_casts =
      narrowest_->mantissa_bits < kF32.mantissa_bits ? narrowest_->ulp(1) : 0;
  // A sound algorithm may subtract terms as large as its inputs, where the function does not.
  const double cancelled = 64 * rules.inner_unit * largest_ + length_ * rules.tiny;
  Judgement judgement;
  for (const auto& [name, got] : outputs) {
    const Tensor& centre = centre_.at(name);
    const DTypeInfo& type = info(got.dtype);
    // A reference that fixes its own precision is no better than that.
    const FloatFormat* own = info(centre.dtype).format;
    const bool is_discrete = !type.format || type.bits <= 8;
    oracle::Verdicts verdicts(name, got, "float64");
    for (int64_t i = 0, size = got.size(); i < size; ++i) {
      const double exact = centre.value(i);
      const double slope = slopes_.at(name)[i];
      Acceptance accepted = oracle::kAnything;
      if (std::isfinite(exact + slope) && largest_ < std::min(kLargestInput, rules.huge) &&
          !(is_discrete && slope > 0)) {
        const double radius = is_discrete ? 0
                                          : growth * (std::abs(exact) + 4 * slope) +
                                                hidden_casts * (std::abs(exact) + slope) +
                                                cancelled + (own ? 2 * own->ulp(exact) : 0);
        const FloatFormat& format = type.format ? *type.format : kF64;
        accepted = {oracle::round_end(exact - radius, format),
                    oracle::round_end(exact + radius, format)};
        if (std::abs(exact) + radius > std::min(type.highest(), rules.huge))
          accepted = oracle::kAnything;
      }
      verdicts.add(accepted, accepted.accepts(got.value(i)));
      if (measures && !is_discrete && verdicts.is_measurable(i, accepted))
        verdicts.measure(i, accepted, exact, got.value(i) - exact);
    }
    verdicts.conclude(test_, judgement);
  }
  return judgement;
}

}  // namespace kerncheck
