#include "oracle/verdicts.hpp"

#include <fmt/core.h>

#include "oracle/vectors.hpp"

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
  measure({position, 1, &exact, &error, &accepted.low, &accepted.high});
}

void Verdicts::measure(const UlpMeter::Elements& elements) {
  if (!meter_) meter_.emplace(*format_);
  meter_->add(elements);
}

void Verdicts::conclude(const Case& test, Judgement& judgement) {
  if (meter_ && meter_->worst >= 0) {
    stats.widths = meter_->widths();
    UlpStats ulp = meter_->stats();
    ulp.worst =
        fmt::format("{} is {} for {:.12g}{}{}", element_name(miss.output, got_, meter_->worst),
                    format_value(got_.value(meter_->worst), got_.dtype), meter_->worst_exact,
                    test.dims.empty() ? "" : ", with ", describe(test.dims));
    const std::string regime = test.regime();
    stats.regimes[regime.empty() ? "given" : regime] = std::move(ulp);
  }
  judgement.outputs[miss.output] = std::move(stats);
  if (miss.count > 0 && !judgement.miss) judgement.miss = std::move(miss);
}

UlpStats distance(const Case& test, const std::string& name, const Tensor& got,
                  const Tensor& other) {
  if (!info(got.dtype).format) return {};
  Verdicts verdicts(name, got, "");
  std::array<double, kStripLength> exact, error;
  for (int64_t first = 0, size = got.size(); first < size; first += kStripLength) {
    const int64_t count = std::min(kStripLength, size - first);
    read_values(other, first, count, exact.data());
    read_values(got, first, count, error.data());
    subtract(error.data(), exact.data(), count);
    verdicts.measure({first, count, exact.data(), error.data()});
  }
  Judgement judgement;
  verdicts.conclude(test, judgement);
  return judgement.outputs.at(name).ulp();
}

std::string element_name(const std::string& name, const Tensor& tensor, int64_t position) {
  return tensor.shape.empty() ? name : name + bracketed(coordinates(tensor.shape, position));
}

}  // namespace kerncheck::oracle
