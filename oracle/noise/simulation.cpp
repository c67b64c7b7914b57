#include "oracle/noise/simulation.hpp"

#include <algorithm>
#include <cmath>

#include "core/util/random.hpp"
#include "oracle/intervals/evaluator.hpp"
#include "oracle/intervals/node_types.hpp"
#include "oracle/judge/route.hpp"
#include "oracle/numbers/ball.hpp"

namespace kerncheck::oracle {
namespace {

// The norm of many elements varies little from run to run, while that of a few needs more runs.
constexpr int kRuns = 3, kRunsForFewElements = 8;
constexpr int64_t kFewElements = 64;

// How one run rounds. With no format it does not, and so gives the exact values.
struct SimulatedRounding {
  std::optional<FloatFormat> format;
  double stretch = 1;
  double adding_unit = 0;  // One rounding in an accumulator.
  uint64_t seed = 0;
};

// By node: whether it is a reduction, such as a row's sum, or is computed from such values alone.
std::vector<bool> find_statistics(const Graph& graph) {
  std::vector<bool> statistics, constants;
  for (const Node& node : graph.nodes) {
    const auto is_known = [&](size_t input) { return statistics[input] || constants[input]; };
    constants.push_back(node.tensor.empty() && std::ranges::all_of(node.inputs, [&](size_t input) {
                          return constants[input];
                        }));
    statistics.push_back(!constants.back() && node.op &&
                         (node.op->reduces() || std::ranges::all_of(node.inputs, is_known)));
  }
  return statistics;
}

// A node's elements as single numbers, each with the run's error in it.
class RoundedValues : public NodeValues<Ball> {
 public:
  RoundedValues(std::unique_ptr<NodeValues<Ball>> exact, const SimulatedRounding& rounding,
                size_t node, bool is_statistic)
      : exact_(std::move(exact)),
        rounding_(rounding),
        seed_(Random(rounding.seed + node).next()),
        is_sum_(exact_->form() == Form::sum),
        is_statistic_(is_statistic) {}

  Range<Ball> range(int64_t i) override {
    double value = 0, spread = 0;
    if (const OpenSum<Ball> sum = is_sum_ ? exact_->open_sum(i) : OpenSum<Ball>{};
        is_plain_reduction(sum)) {
      value = nearest(sum.low);
      // Additions that round to nearest err by about one rounding of the terms' magnitudes. Those
      // that truncate lose a part of each partial sum, and these losses do not cancel.
      spread = rounding_.adding_unit * (nearest(sum.magnitudes) * (1 + std::sqrt(sum.terms) / 4) +
                                        std::abs(value) * sum.terms / 4);
    } else {
      // A range is wide here only where the spec leaves a choice, as an optional cast does.
      const Range<Ball> choices = exact_->range(i);
      if (!choices.regular) return choices;
      value = nearest(choices.middle());
      spread = nearest(choices.radius());
    }
    if (!rounding_.format) return Range<Ball>::of(value);
    if (spread > 0) value += spread * (2 * Random(seed_ + i).uniform() - 1);
    double rounded = rounding_.format->round(value * rounding_.stretch) / rounding_.stretch;
    // Rounding could undo the error of a statistic, as when it puts a weighted mean of equal values
    // back on that value. A kernel keeps such errors, so a statistic is moved as far, but onto no
    // grid.
    if (is_statistic_ && rounded != value && std::isfinite(rounded))
      rounded = value + rounding_.format->ulp(value) * (Random(~seed_ + i).uniform() - 0.5);
    return std::isfinite(rounded) ? Range<Ball>::of(rounded) : Range<Ball>::anything();
  }

  std::optional<int64_t> index(int64_t i) override { return exact_->index(i); }

 private:
  static bool is_plain_reduction(const OpenSum<Ball>& sum) {
    return sum.accumulates && !(sum.accumulator || sum.unknown || sum.has_nan || sum.has_infinity ||
                                sum.has_minus_infinity);
  }

  std::unique_ptr<NodeValues<Ball>> exact_;
  const SimulatedRounding& rounding_;
  uint64_t seed_;
  bool is_sum_, is_statistic_;
};

// One run of a graph. Outputs that are rounded alike share it, and so share their common nodes.
class SimulatedRun {
 public:
  SimulatedRun(const BoundGraph& bound, const ErrorModel& model, const SimulatedRounding& rounding,
               double memory)
      : rounding_(rounding),
        evaluator_(bound, model, memory,
                   [this, &graph = bound.graph, whole = whole_nodes(bound),
                    statistics = find_statistics(bound.graph)](
                       size_t number, std::unique_ptr<NodeValues<Ball>> values) {
                     // Weights and numbers are the same in every kernel, and moving a value does
                     // not round it.
                     const Node& node = graph.nodes[number];
                     const bool is_exact =
                         whole[number] || (node.op ? node.op->only_moves() : node.tensor.empty());
                     if (!is_exact)
                       values = std::make_unique<RoundedValues>(std::move(values), rounding_,
                                                                number, statistics[number]);
                     return values;
                   }) {}

  // NaN for an element that has no finite value, or that float64 cannot tell.
  std::vector<double> elements(size_t node, int64_t count) {
    std::vector<double> result(count, NAN);
    for (int64_t i = 0; i < count; ++i) {
      try {
        const Range<Ball> value = evaluator_.values(node).range(i);
        if (value.regular) result[i] = nearest(value.middle());
      } catch (const Undecided&) {
        continue;
      }
    }
    return result;
  }

 private:
  SimulatedRounding rounding_;
  Evaluator<Ball> evaluator_;
};

// Nothing for an output that is not computed in floating point, or has tensors of 8 bits behind it,
// whose products a tensor core may add up in ways that are not simulated.
std::optional<FloatFormat> format_for(const BoundGraph& bound, const std::string& output,
                                      const Contract& contract) {
  const DTypeInfo& type = info(bound.test.tensors.at(output).tensor.dtype);
  if (route_of(bound, output) != Route::interval || type.bits < 16) return std::nullopt;
  const FloatFormat* behind = narrowest_input(bound, bound.graph.outputs.at(output));
  if (behind && behind->mantissa_bits < kBf16.mantissa_bits) return std::nullopt;
  // This contract's format is the narrowest of 16 bits or more among the tensors and casts.
  return simulated_format(*error_model_for(bound, output, all_contracts().back()).format, contract);
}

}  // namespace
}  // namespace kerncheck::oracle

namespace kerncheck {

NoiseComparisons compare_with_simulation(const Graph& graph, const Case& test,
                                         const Outputs& outputs,
                                         const std::set<std::string>& wanted,
                                         const Contract& contract, double memory) {
  using namespace oracle;
  const ShapeBinding binding = bind(graph, test);
  const BoundGraph bound{graph, binding, test, &outputs};
  std::map<int, std::pair<FloatFormat, std::vector<std::string>>> by_precision;
  for (const std::string& name : wanted) {
    if (const auto format = format_for(bound, name, contract))
      by_precision.try_emplace(format->mantissa_bits, *format, std::vector<std::string>{})
          .first->second.second.push_back(name);
  }
  NoiseComparisons comparisons;
  for (const auto& [bits, group] : by_precision) {
    const auto& [format, names] = group;
    const bool is_f64 = bits > kF32.mantissa_bits;
    const ErrorModel model = ErrorModel::for_floats(all_contracts()[0], kF32, is_f64);
    const bool has_few = std::ranges::any_of(
        names, [&](const std::string& name) { return outputs.at(name).size() < kFewElements; });
    std::map<std::string, std::vector<std::vector<double>>> results;  // The exact values come last.
    for (int number = has_few ? kRunsForFewElements : kRuns; number >= 0; --number) {
      Random random(number);
      const SimulatedRounding rounding{number == 0 ? std::nullopt : std::optional(format),
                                       std::exp2(random.uniform() - 0.5),
                                       (is_f64 ? kF64 : kF32).ulp(1) / 2, random.next()};
      // A cache is sized for four evaluators at once, and this one is alone.
      SimulatedRun run(bound, model, rounding, 4 * memory);
      for (const std::string& name : names)
        results[name].push_back(run.elements(graph.outputs.at(name), outputs.at(name).size()));
    }
    for (auto& [name, runs] : results) {
      const std::vector<double> exact = std::move(runs.back());
      runs.pop_back();
      if (const auto comparison = compare_errors(outputs.at(name), exact, runs))
        comparisons[name] = *comparison;
    }
  }
  return comparisons;
}

}  // namespace kerncheck
