#include "fuzz/sweep/sweep_screen.hpp"

#include <fmt/core.h>

#include <numbers>

namespace kerncheck {
namespace {

using Exact = double (*)(double);

Exact in_float64(std::string_view op) {
  static const std::map<std::string_view, Exact> functions{
      {"exp", std::exp},
      {"exp2", std::exp2},
      {"expm1", std::expm1},
      {"log", std::log},
      {"log2", std::log2},
      {"log1p", std::log1p},
      {"sin", std::sin},
      {"cos", std::cos},
      {"tanh", std::tanh},
      {"erf", std::erf},
      {"sqrt", std::sqrt},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"silu", [](double x) { return x / (1 + std::exp(-x)); }},
      {"gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }}};
  const auto found = functions.find(op);
  return found == functions.end() ? nullptr : found->second;
}

}  // namespace

// Any contract that rounds gives these functions four ULP of f32 or more.
SweepScreen::SweepScreen(const Graph& graph, const DTypeInfo& type, const Contract& contract)
    : type_(type),
      oracle_(graph, contract),
      allowed_(contract.rounds && type.dtype == DType::f32 ? 3.9 : 0.5 - 0x1p-20) {
  const Node& last = graph.nodes.back();
  if (graph.nodes.size() == 2 && last.op && last.attributes.empty() && graph.reads("x"))
    exact_ = in_float64(last.op->name);
}

bool SweepScreen::clears(uint64_t input, uint64_t result) {
  const FloatFormat& format = *type_.format;
  const double x = format.decode(input);
  const double got = format.decode(result);
  const double exact = exact_(x);
  if (!std::isfinite(got + exact))
    return std::isnan(got) ? std::isnan(exact) : got == format.round(exact);
  const double distance = std::min(std::abs(got - exact) / format.ulp(exact), 0x1p64);
  ulp_.errors.add(distance);
  ulp_.sum += distance;
  ulp_.signed_sum += std::abs(got) > std::abs(exact) ? distance : -distance;
  if (std::abs(exact) < 0x1p200) {
    ulp_.signal += exact * exact;
    ulp_.noise += (got - exact) * (got - exact);
  }
  if (distance > ulp_.max || ulp_.worst.empty()) {
    ulp_.max = distance;
    ulp_.worst = fmt::format("y is {} for {:.12g}, with x = {}", format_value(got, type_.dtype),
                             exact, format_value(x, type_.dtype));
  }
  stats_.discerning += got != 0 ? 1 : 0;
  return distance <= allowed_;
}

void SweepScreen::take(uint64_t first, std::span<const uint32_t> results) {
  std::vector<uint64_t> open;
  for (uint64_t i = 0; i < results.size(); ++i) {
    // After one wrong result, only the distances are still of interest.
    if (!exact_ || (!clears(first + i, results[i]) && !first_wrong_)) open.push_back(i);
  }
  stats_.elements += std::ssize(results) - std::ssize(open);
  if (open.empty()) return;
  Tensor x = Tensor::zeros(type_.dtype, {std::ssize(open)});
  Tensor y = x;
  for (int64_t at = 0; const uint64_t i : open) {
    x.set_bits(at, first + i);
    y.set_bits(at++, results[i]);
  }
  const Case test{{}, {{"x", {x, {}, "all"}}, {"y", {{y.dtype, y.shape}}}}};
  const Judgement judgement = oracle_.judge(test, {{"y", y}}, Rigor::confirm, !exact_);
  stats_.merge(judgement.outputs.at("y"));
  if (judgement.mismatch && !first_wrong_)
    first_wrong_ = first + open[judgement.mismatch->position];
}

OutputStats SweepScreen::stats() const {
  OutputStats stats = stats_;
  if (!ulp_.worst.empty()) stats.regimes["all"] = ulp_;
  return stats;
}

}  // namespace kerncheck
