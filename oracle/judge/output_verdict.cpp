#include "oracle/judge/output_verdict.hpp"

#include <fmt/core.h>

#include "oracle/numbers/vectors.hpp"

namespace kerncheck::oracle {

static constexpr int64_t kSlackSamples = 2048;

OutputVerdict::OutputVerdict(const std::string& output, const Tensor& got, const char* route)
    : mismatch{.output = output},
      stats{.route = route},
      got_(got),
      format_(info(got.dtype).format),
      stride_((got.size() / kSlackSamples) | 1) {}

bool OutputVerdict::add(const Acceptance& accepted, bool holds) {
  const bool is_first = !holds && mismatch.count++ == 0;
  if (is_first) {
    mismatch.position = stats.elements;
    mismatch.accepted = accepted;
  }
  if (!holds) mismatch.map.mark(got_.shape, stats.elements);
  ++stats.elements;
  stats.unconstrained += accepted.low == -kInfinity && accepted.high == kInfinity ? 1 : 0;
  stats.discerning += accepted.accepts(0) ? 0 : 1;
  stats.pinned += accepted.low == accepted.high ? 1 : 0;
  return is_first;
}

bool OutputVerdict::is_measurable(int64_t position, const Acceptance& accepted) const {
  return format_ && !accepted.nan && std::isfinite(accepted.high - accepted.low) &&
         std::isfinite(got_.value(position));
}

void OutputVerdict::measure(int64_t position, const Acceptance& accepted, double exact,
                            double error) {
  measure({position, 1, &exact, &error, &accepted.low, &accepted.high});
}

void OutputVerdict::measure(const UlpMeter::Elements& elements) {
  if (!meter_) meter_.emplace(*format_);
  meter_->add(elements);
  for (int64_t i = (stride_ - elements.first % stride_) % stride_;
       elements.low && i < elements.count; i += stride_) {
    const double exact = elements.exact[i];
    // An element that may be flushed to zero shows no relative error, and neither does a zero.
    if (!(std::abs(exact) >= format_->min_normal()) || !std::isfinite(exact + elements.error[i]))
      continue;
    slacks_.push_back(std::max(elements.high[i] - exact, exact - elements.low[i]) /
                      std::abs(exact));
  }
}

// Unconstrained elements are never measured, and rank above all that are.
std::optional<double> OutputVerdict::median_slack() {
  const size_t open = (stats.unconstrained + stride_ - 1) / stride_;
  if (slacks_.size() + open == 0) return std::nullopt;
  const size_t middle = (slacks_.size() + open - 1) / 2;
  if (middle >= slacks_.size()) return Sensitivity::kBlind;
  std::ranges::nth_element(slacks_, slacks_.begin() + static_cast<ptrdiff_t>(middle));
  // An error below one rounding of the output may leave no trace in it.
  return std::clamp(slacks_[middle], format_->ulp(1) / 2, Sensitivity::kBlind);
}

void OutputVerdict::conclude(const Case& test, Judgement& judgement) {
  if (const auto slack = measures ? median_slack() : std::nullopt)
    judgement.sensitivities[mismatch.output] = *slack;
  if (meter_ && meter_->worst >= 0) {
    stats.widths = meter_->widths();
    UlpStats ulp = meter_->stats();
    ulp.worst =
        fmt::format("{} is {} for {:.12g}{}{}", element_name(mismatch.output, got_, meter_->worst),
                    format_value(got_.value(meter_->worst), got_.dtype), meter_->worst_exact,
                    test.dims.empty() ? "" : ", with ", describe(test.dims));
    const std::string regime = test.regime();
    stats.regimes[regime.empty() ? "given" : regime] = std::move(ulp);
  }
  judgement.outputs[mismatch.output] = std::move(stats);
  if (mismatch.count > 0 && !judgement.mismatch) judgement.mismatch = std::move(mismatch);
}

UlpStats distance(const Case& test, const std::string& name, const Tensor& got,
                  const Tensor& other) {
  if (!info(got.dtype).format) return {};
  OutputVerdict verdict(name, got, "");
  std::array<double, kBatchLength> exact, error;
  for (int64_t first = 0, size = got.size(); first < size; first += kBatchLength) {
    const int64_t count = std::min(kBatchLength, size - first);
    read_values(other, first, count, exact.data());
    read_values(got, first, count, error.data());
    subtract(error.data(), exact.data(), count);
    verdict.measure({first, count, exact.data(), error.data()});
  }
  Judgement judgement;
  verdict.conclude(test, judgement);
  return judgement.outputs.at(name).ulp();
}

std::string element_name(const std::string& name, const Tensor& tensor, int64_t position) {
  return tensor.shape.empty() ? name : name + bracketed(coordinates(tensor.shape, position));
}

}  // namespace kerncheck::oracle
