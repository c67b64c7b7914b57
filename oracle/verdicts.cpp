#include "oracle/verdicts.hpp"

#include <fmt/core.h>

namespace kerncheck::oracle {

Verdicts::Verdicts(const std::string& output, const Tensor& got, const char* route)
    : miss{.output = output}, stats{.route = route}, got_(got), format_(info(got.dtype).format) {}

bool Verdicts::add(const Acceptance& accepted, bool holds) {
  const bool is_first = !holds && miss.count++ == 0;
  if (is_first) {
    miss.position = stats.elements;
    miss.accepted = accepted;
  }
  if (!holds) miss.map.mark(got_.shape, stats.elements);
  ++stats.elements;
  stats.unconstrained += accepted.low == -kInfinity && accepted.high == kInfinity ? 1 : 0;
  stats.discerning += accepted.accepts(0) ? 0 : 1;
  stats.pinned += accepted.low == accepted.high ? 1 : 0;
  return is_first;
}

bool Verdicts::is_measurable(int64_t position, const Acceptance& accepted) const {
  return format_ && !accepted.nan && std::isfinite(accepted.high - accepted.low) &&
         std::isfinite(got_.value(position));
}

void Verdicts::measure(int64_t position, const Acceptance& accepted, double exact, double error) {
  // A flush is allowed there, and would count as millions of ULP.
  const double least_normal = (*format_ == kF64 ? kF64 : kF32).min_normal();
  if (!std::isfinite(exact) || (exact != 0 && std::abs(exact) < 2 * least_normal)) return;
  // An exact zero has no ULP of its own, so it takes that of its interval.
  const double ulp = format_->ulp(exact != 0 ? exact : std::max(-accepted.low, accepted.high));
  const double distance = std::min(std::abs(error) / ulp, 0x1p64);
  stats.widths.add((accepted.high - accepted.low) / ulp);
  ulp_.errors.add(distance);
  ulp_.sum += distance;
  ulp_.signed_sum += (error < 0) == (exact < 0) ? distance : -distance;
  if (std::abs(exact) + std::abs(error) < 0x1p400) {
    ulp_.signal += exact * exact;
    ulp_.noise += error * error;
  }
  if (distance <= ulp_.max && worst_ >= 0) return;
  ulp_.max = distance;
  worst_ = position;
  worst_exact_ = exact;
}

void Verdicts::conclude(const Case& test, Judgement& judgement) {
  if (worst_ >= 0) {
    ulp_.worst = fmt::format("{} is {} for {:.12g}{}{}", element_name(miss.output, got_, worst_),
                             format_value(got_.value(worst_), got_.dtype), worst_exact_,
                             test.dims.empty() ? "" : ", with ", describe(test.dims));
    const std::string regime = test.regime();
    stats.regimes[regime.empty() ? "given" : regime] = std::move(ulp_);
  }
  judgement.outputs[miss.output] = std::move(stats);
  if (miss.count > 0 && !judgement.miss) judgement.miss = std::move(miss);
}

UlpStats distance(const Case& test, const std::string& name, const Tensor& got,
                  const Tensor& other) {
  Verdicts verdicts(name, got, "");
  for (int64_t i = 0, size = got.size(); i < size; ++i) {
    const double value = other.value(i);
    const Acceptance near{std::min(value, got.value(i)), std::max(value, got.value(i))};
    if (verdicts.is_measurable(i, near)) verdicts.measure(i, near, value, got.value(i) - value);
  }
  Judgement judgement;
  verdicts.conclude(test, judgement);
  return judgement.outputs.at(name).ulp();
}

std::string element_name(const std::string& name, const Tensor& tensor, int64_t position) {
  return tensor.shape.empty() ? name : name + bracketed(coordinates(tensor.shape, position));
}

}  // namespace kerncheck::oracle
