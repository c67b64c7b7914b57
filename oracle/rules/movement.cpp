// Leaves, and the ops that only move elements or add them up where they land.

#include "core/formula.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
class Stored : public Values<N> {
 public:
  /// With `is_rounded`, the kernel may have gone on with the value from before it was stored.
  Stored(const Tensor& tensor, const Arithmetic& rules, bool is_rounded = false)
      : tensor_(tensor), type_(info(tensor.dtype)), rules_(rules), is_rounded_(is_rounded) {}

  Range<N> range(int64_t i) override {
    if (!type_.format) {
      const N whole = whole_number<N>(type_.decode_integer(tensor_.bits(i)));
      const auto exact = Range<N>::between(whole, whole);
      return rules_.unit == 0 ? exact : rounded_once(exact, rules_);
    }
    const double value = type_.decode(tensor_.bits(i));
    const auto exact = Range<N>::of(value);
    if (is_rounded_ && exact.regular) return exact.widened(N(type_.format->ulp(value) / 2));
    const double size = std::abs(value);
    const bool fits = type_.format->mantissa_bits <= rules_.format->mantissa_bits;
    return fits && size >= rules_.tiny && size <= rules_.huge ? exact : rounded_once(exact, rules_);
  }

  std::optional<int64_t> index(int64_t i) override {
    const double value = tensor_.value(i);
    return std::abs(value) < 0x1p53 ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
  }

 private:
  const Tensor& tensor_;
  const DTypeInfo& type_;
  const Arithmetic& rules_;
  bool is_rounded_;
};

template <class N>
class Moved : public Values<N> {
 public:
  Moved(Values<N>& source, int64_t source_size, const IndexMap& map, const FloatFormat* stored)
      : source_(source), source_size_(source_size), map_(map.merged()), stored_(stored) {}

  // A kernel may read an output back, or keep the value from before it was rounded.
  Range<N> range(int64_t i) override {
    Range<N> value = source_.range(map_.at(i));
    return stored_ ? with_rounded(value, *stored_) : value;
  }
  Tally<N> tally(int64_t i) override {
    return stored_ ? Values<N>::tally(i) : source_.tally(map_.at(i));
  }
  Product<N> product(int64_t i) override {
    return stored_ ? Values<N>::product(i) : source_.product(map_.at(i));
  }
  std::optional<int64_t> index(int64_t i) override { return source_.index(map_.at(i)); }
  std::string fault(int64_t i, double got) override { return source_.fault(map_.at(i), got); }

  [[nodiscard]] bool has_joint_check() const override {
    return source_.has_joint_check() && element_count(map_.shape) == source_size_;
  }
  std::optional<Violation> check_jointly(const Observed& got) override {
    std::vector<int64_t> back(source_size_);
    for (int64_t i = 0; i < source_size_; ++i) back[map_.at(i)] = i;
    auto violation = source_.check_jointly([&](int64_t i) { return got(back[i]); });
    if (violation) violation->position = back[violation->position];
    return violation;
  }

 private:
  Values<N>& source_;
  int64_t source_size_;
  IndexMap map_;
  const FloatFormat* stored_;
};

// Where several answers are right, what follows from one must follow from the one that was given.
const Tensor* observed(const Problem& problem, const Node& node) {
  if (!problem.outputs || node.stored_in.empty() ||
      problem.graph.outputs.at(node.stored_in) != node.inputs[0])
    return nullptr;
  const Tensor& given = problem.outputs->at(node.stored_in);
  const OpDef* op = problem.graph.nodes[problem.graph.origin(node.inputs[0])].op;
  const bool is_chosen = op && (op->name == "scale_for" || op->name == "quantize");
  return is_chosen || !info(given.dtype).format ? &given : nullptr;
}

}  // namespace

template <class N>
Made<N> as_returned(Use<N> use, size_t which) {
  const Problem& problem = use.problem();
  const auto unshaped = [&](size_t at) {
    for (const Node* node = &problem.graph.nodes[at];
         node->op &&
         (node->op->name == "reshape" || node->op->name == "copy" || node->op->name == "unsqueeze");
         node = &problem.graph.nodes[at]) {
      at = node->inputs[0];
    }
    return at;
  };
  const size_t source = unshaped(use.node().inputs[which]);
  for (const auto& [name, last] : problem.graph.outputs) {
    if (!problem.outputs || !problem.graph.nodes[source].op || unshaped(last) != source) continue;
    const Tensor& given = problem.outputs->at(name);
    return std::make_unique<Stored<N>>(given, use.rules(), info(given.dtype).bits == 16);
  }
  return nullptr;
}

template <class N>
Made<N> leaf(Use<N> use) {
  if (const Tensor* tensor = use.node().contents(use.problem().test))
    return std::make_unique<Stored<N>>(*tensor, use.rules());
  const double value = evaluate_real(use.node().scalar, use.problem().test);
  return use.each([use, value](int64_t) { return rounded_once(Range<N>::of(value), use.rules()); });
}

template <class N>
Made<N> moved(Use<N> use) {
  const Node& node = use.node();
  if (const Tensor* given = observed(use.problem(), node)) {
    return std::make_unique<Stored<N>>(*given, use.rules(), info(given->dtype).bits == 16);
  }
  const FloatFormat* stored =
      node.stored_in.empty()
          ? nullptr
          : info(use.problem().test.tensors.at(node.stored_in).tensor.dtype).format;
  return std::make_unique<Moved<N>>(use.values(0), element_count(use.shape(0)),
                                    node.op->movement(use.shape(0), use.attributes()), stored);
}

template <class N>
Made<N> picked(Use<N> use) {
  // Making the picker may read indices, which float64 may be unable to decide.
  const auto picks_at = [use, picker = std::make_shared<Picker>()](int64_t i) {
    if (!*picker) {
      *picker = use.node().op->picker(use.shapes(), use.attributes(),
                                      [use](int64_t at) { return use.values(1).index(at); });
    }
    std::vector<Pick> picks;
    return (*picker)(i, picks) ? std::optional(std::move(picks)) : std::nullopt;
  };
  if (use.node().op->adds_picks) {
    return use.each([use, picks_at](int64_t i) {
      const auto picks = picks_at(i);
      Tally<N> sum{.accumulates = true, .unknown = !picks};
      for (size_t j = 0; picks && j < picks->size(); ++j)
        sum.add(use.values((*picks)[j].input).tally((*picks)[j].position));
      return sum;
    });
  }
  return use.each([use, picks_at](int64_t i) {
    std::optional<Range<N>> any;
    for (const auto [input, position] : picks_at(i).value_or(std::vector<Pick>{})) {
      const Range<N> one = use.values(input).range(position);
      any = any ? hull(*any, one) : one;
    }
    return any.value_or(Range<N>::anything());
  });
}

template Made<Ball> as_returned(Use<Ball>, size_t);
template Made<Big> as_returned(Use<Big>, size_t);
template Made<Ball> leaf(Use<Ball>);
template Made<Big> leaf(Use<Big>);
template Made<Ball> moved(Use<Ball>);
template Made<Big> moved(Use<Big>);
template Made<Ball> picked(Use<Ball>);
template Made<Big> picked(Use<Big>);

}  // namespace kerncheck::oracle
