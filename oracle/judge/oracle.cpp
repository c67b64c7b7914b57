#include "oracle/judge/oracle.hpp"

#include <fmt/core.h>

#include <tuple>

#include "core/util/deadline.hpp"
#include "core/util/text.hpp"
#include "oracle/judge/adaptive_evaluator.hpp"
#include "oracle/judge/movement_tracer.hpp"
#include "oracle/judge/route.hpp"
#include "oracle/strips/screen.hpp"

namespace kerncheck {
namespace {

using namespace oracle;

// The exact value of an element, and the distance of `got` from it. Infinite if there is none.
std::pair<double, double> exact_and_error(AdaptiveEvaluator& exact, int64_t i, double got) {
  const auto question = [&]<class N>(NodeValues<N>& values) {
    const Range<N> range = values.range(i);
    if (!range.regular) return std::pair(kInfinity, 0.0);
    // Where several answers are exact, the error is the distance to the nearest.
    const N given = got;
    // An exact zero may come with a sliver of doubt on each side.
    const bool is_zero = nearest(range.low) < 0 && nearest(range.high) > 0 &&
                         nearest(range.high - range.low) < 0x1p-300;
    const N closest = is_zero ? N(0.0) : max(range.low, min(range.high, given));
    return std::pair(nearest(closest), nearest(given - closest));
  };
  const auto rough = exact.ask_roughly(question);
  return rough ? *rough : exact.ask(question, std::pair(kInfinity, 0.0));
}

void check_elements(AdaptiveEvaluator& evaluator, AdaptiveEvaluator* exact, Route route,
                    Rigor rigor, const Tensor& got, OutputVerdict& verdict) {
  const auto by_evaluator = [&](int64_t i) {
    const auto check = [&](auto& values) {
      return check_element(values, got, i, evaluator.states_overflow);
    };
    const auto rough = evaluator.ask_roughly(check);
    auto [accepted, holds] =
        rough && rough->second ? *rough : evaluator.ask(check, std::pair(kAnything, true));
    if (!holds) Deadline::lift();
    if (!holds && verdict.mismatch.count == 0 && rigor == Rigor::confirm && evaluator.has_mpfr())
      std::tie(accepted, holds) = evaluator.ask_mpfr(check);
    if (verdict.add(accepted, holds)) {
      verdict.mismatch.fault =
          evaluator.ask([&](auto& values) { return values.fault(i, got.value(i)); }, std::string());
    }
    if (!exact || !verdict.is_measurable(i, accepted)) return;
    const auto [value, error] = exact_and_error(*exact, i, got.value(i));
    verdict.measure(i, accepted, value, error);
  };
  // With no rounding to allow for, a range has no width to hide the strips' own rounding in.
  const bool may_screen =
      route == Route::interval && evaluator.model().unit != 0 && info(got.dtype).bits >= 16;
  if (NodeValues<Strip>* ranges = may_screen ? evaluator.strips() : nullptr) {
    NodeValues<Strip>* truth = exact ? exact->strips() : nullptr;
    if (truth || !exact) return screen_output(*ranges, truth, got, verdict, by_evaluator);
  }
  for (int64_t i = 0, size = got.size(); i < size; ++i) by_evaluator(i);
}

void check_jointly(AdaptiveEvaluator& evaluator, const Tensor& got, OutputVerdict& verdict) {
  const auto violation_of = [&](const Observed& observed) {
    return evaluator.ask(
        [&](auto& values) {
          return values.has_joint_check() ? values.check_jointly(observed) : std::nullopt;
        },
        std::optional<Violation>());
  };
  if (const auto violation = violation_of([&](int64_t i) { return got.value(i); })) {
    verdict.mismatch = {verdict.mismatch.output, violation->position, 1, kAnything, false,
                        violation->fault};
    verdict.mismatch.map.mark(got.shape, violation->position);
  } else if (verdict.stats.discerning == 0 && violation_of([](int64_t) { return 0.0; })) {
    verdict.stats.discerning = 1;
  }
}

void check_copy(MovementTracer&& tracer, const Tensor& got, Copies copies, OutputVerdict& verdict) {
  verdict.mismatch.is_copy = copies == Copies::keep_bits;
  for (int64_t i = 0, size = got.size(); i < size; ++i) {
    const auto [accepted, holds] = tracer.check(got, i, verdict.mismatch.is_copy);
    verdict.add(accepted, holds);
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
  const ShapeBinding binding = bind(graph_, test);
  const BoundGraph bound{graph_, binding, test, &outputs};
  // What follows from a wrong scale or index is wrong too, so the earlier output is the one to
  // name.
  std::vector<std::pair<std::string, size_t>> in_order(graph_.outputs.begin(),
                                                       graph_.outputs.end());
  std::ranges::stable_sort(in_order, {}, &std::pair<std::string, size_t>::second);
  Judgement judgement;
  for (const auto& [name, node] : in_order) {
    const Tensor& got = outputs.at(name);
    const Route route = route_of(bound, name);
    OutputVerdict verdict(name, got, name_of(route));
    if (route == Route::copy) {
      check_copy(MovementTracer(bound, node), got, copies_, verdict);
    } else {
      AdaptiveEvaluator evaluator(bound, name, contract_, memory_, rigor == Rigor::mpfr);
      std::optional<AdaptiveEvaluator> exact;
      if (measures && route == Route::interval)
        exact.emplace(bound, name, all_contracts()[0], memory_, false);
      verdict.measures = exact && info(got.dtype).bits >= 16;
      check_elements(evaluator, exact ? &*exact : nullptr, route, rigor, got, verdict);
      if (verdict.mismatch.count == 0) check_jointly(evaluator, got, verdict);
      if (verdict.mismatch.count > 0 && route == Route::interval && rigor != Rigor::screen) {
        AdaptiveEvaluator precise(bound, name, all_contracts()[0], memory_, false);
        const double value = exact_and_error(precise, verdict.mismatch.position, 0).first;
        if (std::isfinite(value)) verdict.mismatch.exact = value;
      }
      judgement.used_mpfr |= evaluator.used_mpfr;
    }
    verdict.conclude(test, judgement);
  }
  return judgement;
}

Tensor Oracle::exact_values(const Case& test, const std::string& output) const {
  const ShapeBinding binding = bind(graph_, test);
  const Tensor& declared = test.tensors.at(output).tensor;
  AdaptiveEvaluator evaluator({graph_, binding, test}, output, all_contracts()[0], memory_, false);
  Tensor result = Tensor::zeros(declared.dtype, declared.shape);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    const auto [exact, error] = exact_and_error(evaluator, i, 0);
    const auto bounds = [&](auto& values) {
      return acceptance_bounds(values.range(i), info(declared.dtype), evaluator.states_overflow)
          .outer;
    };
    const Acceptance unusual = std::isfinite(exact)
                                   ? Acceptance{exact, exact}
                                   : evaluator.ask(bounds, Acceptance{.nan = true});
    result.set_value(i, unusual.nan ? std::nan("") : unusual.low);
  }
  return result;
}

std::vector<Acceptance> Oracle::acceptances(const Case& test, const std::string& output) const {
  const ShapeBinding binding = bind(graph_, test);
  const Tensor& declared = test.tensors.at(output).tensor;
  AdaptiveEvaluator evaluator({graph_, binding, test}, output, contract_, memory_, true);
  std::vector<Acceptance> result(declared.size());
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    result[i] = evaluator.ask_mpfr([&](auto& values) {
      return acceptance_bounds(values.range(i), info(declared.dtype), evaluator.states_overflow)
          .outer;
    });
  }
  return result;
}

const char* mpfr_version_text() { return mpfr_get_version(); }

Defect describe(const Outputs& outputs, const Mismatch& mismatch) {
  const Tensor& got = outputs.at(mismatch.output);
  const double value = got.value(mismatch.position);
  Defect defect{.kind = kinds::kWrongValue,
                .tensor = mismatch.output,
                .errors = mismatch.map,
                .judge = mismatch.judge,
                .position = mismatch.position};
  if (mismatch.exact) {
    const std::string element = element_name(mismatch.output, got, mismatch.position);
    defect.exact =
        fmt::format("{} = {:.{}g}", element, *mismatch.exact, got.dtype == DType::f64 ? 17 : 10);
    const double share = std::abs(value / *mismatch.exact - 1);
    defect.error = fmt::format("{} was {} for {:.6g}{}, with {} of {} elements wrong", element,
                               format_value(value, got.dtype), *mismatch.exact,
                               share < 1e3 ? fmt::format(" (off by {})", format_share(share)) : "",
                               mismatch.count, got.size());
  }
  if (!info(got.dtype).format && std::abs(value) >= 0x1p53 && mismatch.accepted.accepts(value) &&
      mismatch.fault.empty()) {
    defect.summary = fmt::format(
        "{} is {:.0f}, which is wrong in its low bits, as if it had been through a double ({} of "
        "{} elements wrong)",
        element_name(mismatch.output, got, mismatch.position),
        info(got.dtype).decode_integer(got.bits(mismatch.position)), mismatch.count, got.size());
    return defect;
  }
  defect.summary =
      fmt::format("{} is {}, but ", element_name(mismatch.output, got, mismatch.position),
                  format_value(value, got.dtype));
  if (!mismatch.fault.empty() && mismatch.accepted.accepts(value)) {
    defect.summary += mismatch.fault;
    return defect;
  }
  defect.summary +=
      fmt::format("must be {}{}{}{}", show(mismatch.accepted, got.dtype),
                  mismatch.is_copy || mismatch.accepted.accepts(value) ? " bit for bit" : "",
                  mismatch.fault.empty() ? "" : ": ", mismatch.fault);
  if (!mismatch.is_from_sample)
    defect.summary += fmt::format(" ({} of {} elements wrong)", mismatch.count, got.size());
  return defect;
}

}  // namespace kerncheck
