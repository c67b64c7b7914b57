// The part of Oracle that judges a few elements of a giant case. The evaluator is lazy, so that
// costs only what those elements depend on.

#include "oracle/judge/adaptive_evaluator.hpp"
#include "oracle/judge/movement_tracer.hpp"
#include "oracle/judge/oracle.hpp"
#include "oracle/judge/route.hpp"

namespace kerncheck::oracle {
namespace {

// No further element is begun after this many reads of the inputs, and one that is begun may take
// up to the second number.
constexpr int64_t kUsualReads = 100'000, kMostReads = 1 << 20;

struct TooManyReads {};

// An input that counts how often it is read.
class CountedValues : public NodeValues<Ball> {
 public:
  CountedValues(std::unique_ptr<NodeValues<Ball>> values, int64_t& reads)
      : values_(std::move(values)), reads_(reads) {}

  Range<Ball> range(int64_t i) override { return counted().range(i); }
  std::optional<int64_t> index(int64_t i) override { return counted().index(i); }

 private:
  NodeValues<Ball>& counted() {
    if (++reads_ > kMostReads) throw TooManyReads{};
    return *values_;
  }

  std::unique_ptr<NodeValues<Ball>> values_;
  int64_t& reads_;
};

// A scatter lists all its indices before it can say what one element holds.
bool has_giant_scatter(const BoundGraph& bound, size_t output) {
  return std::ranges::any_of(bound.graph.behind(output), [&](size_t number) {
    const Node& node = bound.graph.nodes[number];
    return node.op && (node.op->overwrites || node.op->adds_picks) &&
           element_count(bound.binding.shapes[node.inputs[1]]) > kMostReads;
  });
}

}  // namespace
}  // namespace kerncheck::oracle

namespace kerncheck {

std::optional<Defect> Oracle::judge_sample(const Case& test, const std::string& output,
                                           const OutputSample& sample, int64_t& judged) const {
  using namespace oracle;
  const ShapeBinding binding = bind(graph_, test);
  const BoundGraph bound{graph_, binding, test};
  const size_t node = graph_.outputs.at(output);
  if (has_giant_scatter(bound, node)) return std::nullopt;
  int64_t reads = 0;
  AdaptiveEvaluator evaluator(bound, output, contract_, memory_, false,
                              [&](size_t number, std::unique_ptr<NodeValues<Ball>> values) {
                                if (graph_.nodes[number].contents(test))
                                  values =
                                      std::make_unique<CountedValues>(std::move(values), reads);
                                return values;
                              });
  std::optional<MovementTracer> tracer;
  if (route_of(bound, output) == Route::copy) tracer.emplace(bound, node);

  // With a period of 1, this tensor has the element in hand at every position.
  Tensor got = Tensor::zeros(sample.values.dtype, {});
  got.shape = test.tensors.at(output).tensor.shape;
  got.period = 1;
  for (int64_t i = std::ssize(sample.positions); i-- > 0 && reads < kUsualReads;) {
    const int64_t position = sample.positions[i];
    got.set_bits(0, sample.values.bits(i));
    const auto check = [&](auto& values) {
      return check_element(values, got, position, evaluator.states_overflow);
    };
    std::pair<Acceptance, bool> answer;
    try {
      answer = tracer ? tracer->check(got, position, copies_ == Copies::keep_bits)
                      : evaluator.ask(check, std::pair(kAnything, true));
    } catch (const TooManyReads&) {
      break;
    } catch (const Unsupported&) {
      break;  // One row does not fit in memory.
    }
    const auto [accepted, holds] = answer;
    judged += std::isfinite(accepted.low) || std::isfinite(accepted.high) ? 1 : 0;
    if (holds) continue;
    return describe({{output, got}}, {.output = output,
                                      .position = position,
                                      .count = 1,
                                      .accepted = accepted,
                                      .is_copy = tracer && copies_ == Copies::keep_bits,
                                      .is_from_sample = true});
  }
  return std::nullopt;
}

}  // namespace kerncheck
