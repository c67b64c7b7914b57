#include "oracle/judge.hpp"

#include <fmt/core.h>

#include "oracle/ball.hpp"
#include "oracle/big.hpp"
#include "oracle/evaluator.hpp"
#include "oracle/route.hpp"

namespace kerncheck {
namespace {

using oracle::Ball;
using oracle::Big;
using oracle::kInfinity;

constexpr Acceptance kAnything{-kInfinity, kInfinity, true};

// What is surely accepted, and what may be. For Big the two are the same.
struct Window {
  Acceptance inner, outer;
};

// An 8-bit float that overflows may saturate, or become NaN.
Acceptance with_overflow_conventions(Acceptance accepted, const DTypeInfo& type) {
  if (type.bits > 8 || (std::isfinite(accepted.low) && std::isfinite(accepted.high)))
    return accepted;
  return {std::min(accepted.low, type.highest()), std::max(accepted.high, type.lowest()), true};
}

template <class N>
Window window_of(const oracle::Range<N>& range, const DTypeInfo& type) {
  const oracle::Span low = roundings(range.low, type.format ? *type.format : kF64);
  const oracle::Span high = roundings(range.high, type.format ? *type.format : kF64);
  if (!type.format && (!range.regular || low.low < type.lowest() || high.high > type.highest())) {
    return {kAnything, kAnything};
  }
  return {with_overflow_conventions({low.high, high.low, range.may_be_nan}, type),
          with_overflow_conventions({low.low, high.high, range.may_be_nan}, type)};
}

struct Verdicts {
  OutputStats stats;
  Miss miss;

  void add(const Acceptance& accepted, bool holds) {
    if (!holds && miss.count++ == 0) {
      miss.position = stats.elements;
      miss.accepted = accepted;
    }
    ++stats.elements;
    stats.unconstrained += accepted.low == -kInfinity && accepted.high == kInfinity ? 1 : 0;
    stats.discerning += accepted.accepts(0) ? 0 : 1;
    stats.pinned += accepted.low == accepted.high ? 1 : 0;
  }
};

template <class N>
Verdicts check_ranges(const std::vector<oracle::Range<N>>& ranges, const Tensor& got) {
  const DTypeInfo& type = info(got.dtype);
  Verdicts verdicts;
  for (int64_t i = 0; i < std::ssize(ranges); ++i) {
    const Window window = window_of(ranges[i], type);
    const double value = type.decode(got.bits(i));
    const bool holds = window.outer.accepts(value);
    if (holds != window.inner.accepts(value)) throw oracle::Undecided{};
    verdicts.add(window.outer, holds);
  }
  return verdicts;
}

// A NaN may lose its payload on the way through a wider format, so any NaN will do for one.
Verdicts check_copy(const oracle::Copy& copy, const Tensor& got) {
  Verdicts verdicts{.miss = {.is_copy = true}};
  for (int64_t i = 0; const int64_t from : copy.positions) {
    const double value = copy.source->value(from);
    const bool same = copy.source->bits(from) == got.bits(i);
    verdicts.add({value, value, std::isnan(value)},
                 same || (std::isnan(value) && std::isnan(got.value(i))));
    ++i;
  }
  return verdicts;
}

std::string show(const Acceptance& accepted, DType dtype) {
  if (std::isnan(accepted.low)) return "nan";
  std::string text = format_value(accepted.low, dtype);
  if (accepted.low != accepted.high) text += " to " + format_value(accepted.high, dtype);
  return text + (accepted.nan ? " or nan" : "");
}

}  // namespace

Judgement Oracle::judge(const Case& test, const Outputs& outputs, Rigor rigor) const {
  const Binding binding = bind(graph_, test);
  Judgement judgement;
  for (const auto& [name, node] : graph_.outputs) {
    const Tensor& got = outputs.at(name);
    std::optional<Verdicts> verdicts;
    if (const auto copy = oracle::as_copy(graph_, binding, test, name)) {
      verdicts = check_copy(*copy, got);
    } else {
      const Arithmetic rules = oracle::arithmetic_for(graph_, test, name, contract_);
      try {
        if (rigor == Rigor::screen && got.dtype != DType::f64) {
          verdicts = check_ranges(oracle::evaluate<Ball>(graph_, binding, test, node, rules), got);
        }
      } catch (const oracle::Undecided&) {
        verdicts.reset();
      }
      if (!verdicts) {
        Big::set_precision(rules.mpfr_bits);
        verdicts = check_ranges(oracle::evaluate<Big>(graph_, binding, test, node, rules), got);
        judgement.used_mpfr = true;
      }
    }
    judgement.outputs[name] = verdicts->stats;
    verdicts->miss.output = name;
    if (verdicts->miss.count > 0 && !judgement.miss) judgement.miss = verdicts->miss;
  }
  return judgement;
}

std::vector<Acceptance> Oracle::acceptances(const Case& test, const std::string& output) const {
  const Arithmetic rules = oracle::arithmetic_for(graph_, test, output, contract_);
  Big::set_precision(rules.mpfr_bits);
  std::vector<Acceptance> result;
  for (const auto& range :
       oracle::evaluate<Big>(graph_, bind(graph_, test), test, graph_.outputs.at(output), rules)) {
    result.push_back(window_of(range, info(test.tensors.at(output).tensor.dtype)).outer);
  }
  return result;
}

Defect describe(const Outputs& outputs, const Miss& miss) {
  const Tensor& got = outputs.at(miss.output);
  Defect defect{.kind = kinds::kWrongValue, .tensor = miss.output};
  defect.summary =
      fmt::format("{}{} is {}, but must be {}{} ({} of {} elements wrong)", miss.output,
                  got.shape.empty() ? "" : bracketed(coordinates(got.shape, miss.position)),
                  format_value(got.value(miss.position), got.dtype), show(miss.accepted, got.dtype),
                  miss.is_copy ? " bit for bit" : "", miss.count, got.size());
  return defect;
}

std::string Oracle::advise(const Case& test, const Outputs& outputs, const Miss& miss) const {
  for (const Contract& looser : all_contracts()) {
    if (&looser <= &contract_) continue;
    const Judgement other = Oracle(graph_, looser).judge(test, outputs, Rigor::screen);
    if (other.miss || other.outputs.at(miss.output).is_vacuous()) continue;
    return fmt::format("this case keeps contract = \"{}\", which allows {}", looser.name,
                       looser.allows);
  }
  return "";
}

}  // namespace kerncheck
