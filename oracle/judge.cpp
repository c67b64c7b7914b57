#include "oracle/judge.hpp"

#include <fmt/core.h>

#include "oracle/ball.hpp"
#include "oracle/big.hpp"
#include "oracle/copier.hpp"
#include "oracle/evaluator.hpp"
#include "oracle/route.hpp"
#include "oracle/sketches/sieve.hpp"
#include "oracle/verdicts.hpp"

namespace kerncheck {
namespace {

using namespace oracle;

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
Window window_of(const Range<N>& range, const DTypeInfo& type, bool states_overflow) {
  const Span low = roundings(range.low, type.format ? *type.format : kF64);
  const Span high = roundings(range.high, type.format ? *type.format : kF64);
  if (!type.format && (!range.regular || low.low < type.lowest() || high.high > type.highest())) {
    return {kAnything, kAnything};
  }
  if (states_overflow)
    return {{low.high, high.low, range.may_be_nan}, {low.low, high.high, range.may_be_nan}};
  return {with_overflow_conventions({low.high, high.low, range.may_be_nan}, type),
          with_overflow_conventions({low.low, high.high, range.may_be_nan}, type)};
}

// Asks float64 first, and MPFR whatever that leaves open.
class Arbiter {
 public:
  Arbiter(const Problem& problem, const std::string& output, const Contract& contract,
          double memory, bool mpfr_only)
      : states_overflow(
            problem.binding.attributes[problem.graph.origin(problem.graph.outputs.at(output))].flag(
                "overflow")),
        node_(problem.graph.outputs.at(output)),
        rules_(arithmetic_for(problem, output, contract)),
        fast_(problem, rules_, memory),
        slow_(problem, rules_, memory),
        mpfr_only_(mpfr_only || (rules_.huge > kF32.max_finite() &&
                                 problem.test.tensors.at(output).tensor.dtype == DType::f64)) {}

  template <class Question>
  auto ask(Question&& question) {
    try {
      return mpfr_only_ ? ask_mpfr(question) : question(fast_.values(node_));
    } catch (const Undecided&) {
      return ask_mpfr(question);
    }
  }

  template <class Question>
  auto ask_mpfr(Question&& question) {
    used_mpfr = true;
    Big::set_precision(rules_.mpfr_bits);
    return question(slow_.values(node_));
  }

  [[nodiscard]] const Arithmetic& rules() const { return rules_; }

  bool states_overflow;  // The output is a cast that picks its convention.
  bool used_mpfr = false;

 private:
  size_t node_;
  Arithmetic rules_;
  Evaluator<Ball> fast_;
  Evaluator<Big> slow_;
  bool mpfr_only_;
};

template <class N>
std::pair<Acceptance, bool> check_element(Values<N>& values, const Tensor& got, int64_t i,
                                          bool states_overflow) {
  const DTypeInfo& type = info(got.dtype);
  const Range<N> range = values.range(i);
  const Window window = window_of(range, type, states_overflow);
  const double value = type.decode(got.bits(i));
  bool holds = window.outer.accepts(value);
  if (holds != window.inner.accepts(value)) throw Undecided{};
  if (holds && !type.format && !window.outer.nan && std::abs(value) >= 0x1p53) {
    const N whole = whole_number<N>(type.decode_integer(got.bits(i)));
    holds = !less(whole, range.low) && !less(range.high, whole);
  }
  return {window.outer, holds};
}

void check_elements(Arbiter& arbiter, Arbiter* exact, Sketch* sketch, Rigor rigor,
                    const Tensor& got, Verdicts& verdicts) {
  const auto by_the_rules = [&](int64_t i) {
    const auto check = [&](auto& values) {
      return check_element(values, got, i, arbiter.states_overflow);
    };
    auto verdict = arbiter.ask(check);
    if (!verdict.second && verdicts.miss.count == 0 && rigor == Rigor::confirm)
      verdict = arbiter.ask_mpfr(check);
    if (verdicts.add(verdict.first, verdict.second)) {
      verdicts.miss.fault =
          arbiter.ask([&](auto& values) { return values.fault(i, got.value(i)); });
    }
    if (!exact || !verdicts.is_measurable(i, verdict.first)) return;
    const auto [value, error] = exact->ask([&]<class N>(Values<N>& values) {
      const Range<N> range = values.range(i);
      if (!range.regular) return std::pair(kInfinity, 0.0);
      // Where several answers are exact, the error is the distance to the nearest.
      const N given = got.value(i);
      // An exact zero may come with a sliver of doubt on each side.
      const bool is_zero = nearest(range.low) < 0 && nearest(range.high) > 0 &&
                           nearest(range.high - range.low) < 0x1p-300;
      const N closest = is_zero ? N(0.0) : max(range.low, min(range.high, given));
      return std::pair(nearest(closest), nearest(given - closest));
    });
    verdicts.measure(i, verdict.first, value, error);
  };
  if (sketch) return sieve(*sketch, got, arbiter.rules(), exact != nullptr, verdicts, by_the_rules);
  for (int64_t i = 0, size = got.size(); i < size; ++i) by_the_rules(i);
}

void check_jointly(Arbiter& arbiter, const Tensor& got, Verdicts& verdicts) {
  const auto violation_of = [&](const Observed& observed) {
    return arbiter.ask([&](auto& values) {
      return values.has_joint_check() ? values.check_jointly(observed) : std::nullopt;
    });
  };
  if (const auto violation = violation_of([&](int64_t i) { return got.value(i); })) {
    verdicts.miss = {verdicts.miss.output, violation->position, 1, kAnything, false,
                     violation->fault};
    verdicts.miss.map.mark(got.shape, violation->position);
  } else if (verdicts.stats.discerning == 0 && violation_of([](int64_t) { return 0.0; })) {
    verdicts.stats.discerning = 1;
  }
}

// A NaN may lose its payload on the way through a wider format, so any NaN will do for one.
void check_copy(Copier&& copier, const Tensor& got, Verdicts& verdicts) {
  verdicts.miss.is_copy = true;
  for (int64_t i = 0, size = got.size(); i < size; ++i) {
    const auto& sources = copier.sources(i);
    const auto match = std::ranges::find_if(sources, [&](const Copier::Source& from) {
      return from.tensor->bits(from.position) == got.bits(i) ||
             (std::isnan(got.value(i)) && std::isnan(from.tensor->value(from.position)));
    });
    if (sources.empty()) {
      verdicts.add(kAnything, true);
      continue;
    }
    const Copier::Source& shown = match == sources.end() ? sources.back() : *match;
    const double value = shown.tensor->value(shown.position);
    verdicts.add({value, value, std::isnan(value)}, match != sources.end());
  }
}

std::string show(const Acceptance& accepted, DType dtype) {
  if (std::isnan(accepted.low)) return "nan";
  std::string text = format_value(accepted.low, dtype);
  if (accepted.low != accepted.high) text += " to " + format_value(accepted.high, dtype);
  return text + (accepted.nan ? " or nan" : "");
}

}  // namespace

Judgement Oracle::judge(const Case& test, const Outputs& outputs, Rigor rigor,
                        bool measures) const {
  const Binding binding = bind(graph_, test);
  const Problem problem{graph_, binding, test, &outputs};
  // What follows from a wrong scale or index is wrong too, so the earlier output is the one to
  // name.
  std::vector<std::pair<std::string, size_t>> in_order(graph_.outputs.begin(),
                                                       graph_.outputs.end());
  std::ranges::stable_sort(in_order, {}, &std::pair<std::string, size_t>::second);
  Judgement judgement;
  for (const auto& [name, node] : in_order) {
    const Tensor& got = outputs.at(name);
    const Route route = route_of(problem, name);
    Verdicts verdicts(name, got, name_of(route));
    if (route == Route::copy) {
      check_copy(Copier(problem, node), got, verdicts);
    } else {
      Arbiter arbiter(problem, name, contract_, memory_, rigor == Rigor::mpfr);
      std::optional<Arbiter> exact;
      if (measures && route == Route::interval)
        exact.emplace(problem, name, all_contracts()[0], memory_, false);
      const bool may_sketch = rigor != Rigor::mpfr && info(got.dtype).format &&
                              info(got.dtype).bits >= 16 && got.dtype != DType::f64;
      const auto sketch =
          may_sketch ? Sketch::of(problem, node, arbiter.rules(), memory_) : nullptr;
      check_elements(arbiter, exact ? &*exact : nullptr, sketch.get(), rigor, got, verdicts);
      if (verdicts.miss.count == 0) check_jointly(arbiter, got, verdicts);
      judgement.used_mpfr |= arbiter.used_mpfr;
    }
    verdicts.conclude(test, judgement);
  }
  return judgement;
}

std::vector<Acceptance> Oracle::acceptances(const Case& test, const std::string& output) const {
  const Binding binding = bind(graph_, test);
  const Tensor& declared = test.tensors.at(output).tensor;
  Arbiter arbiter({graph_, binding, test}, output, contract_, memory_, true);
  std::vector<Acceptance> result(declared.size());
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    result[i] = arbiter.ask_mpfr([&](auto& values) {
      return window_of(values.range(i), info(declared.dtype), arbiter.states_overflow).outer;
    });
  }
  return result;
}

const char* mpfr_version_text() { return mpfr_get_version(); }

Defect describe(const Outputs& outputs, const Miss& miss) {
  const Tensor& got = outputs.at(miss.output);
  const double value = got.value(miss.position);
  Defect defect{.kind = kinds::kWrongValue, .tensor = miss.output, .errors = miss.map};
  if (!info(got.dtype).format && std::abs(value) >= 0x1p53 && miss.accepted.accepts(value) &&
      miss.fault.empty()) {
    defect.summary = fmt::format(
        "{} is {:.0f}, which is wrong in its low bits, as if it had been through a double ({} of "
        "{} elements wrong)",
        element_name(miss.output, got, miss.position),
        info(got.dtype).decode_integer(got.bits(miss.position)), miss.count, got.size());
    return defect;
  }
  defect.summary = fmt::format("{} is {}, but ", element_name(miss.output, got, miss.position),
                               format_value(value, got.dtype));
  if (!miss.fault.empty() && miss.accepted.accepts(value)) {
    defect.summary += miss.fault;
    return defect;
  }
  defect.summary +=
      fmt::format("must be {}{}{}{} ({} of {} elements wrong)", show(miss.accepted, got.dtype),
                  miss.is_copy || miss.accepted.accepts(value) ? " bit for bit" : "",
                  miss.fault.empty() ? "" : ": ", miss.fault, miss.count, got.size());
  return defect;
}

}  // namespace kerncheck
