// The rules for leaves, and for the ops that only move elements or add them up where they land.

#include "core/spec/formula.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// The elements of a tensor: an input, a constant, or an output as the kernel returned it.
template <class N>
class StoredValues : public NodeValues<N> {
 public:
  /// With `is_rounded`, the kernel may have gone on with the value from before it was stored.
  StoredValues(const Tensor& tensor, const ErrorModel& model, bool is_rounded = false)
      : tensor_(tensor), type_(info(tensor.dtype)), model_(model), is_rounded_(is_rounded) {}

  Range<N> range(At<N> i) override { return read(i); }

  std::optional<int64_t> index(int64_t i) override {
    const double value = tensor_.value(i);
    return std::abs(value) < 0x1p53 ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
  }

 private:
  // Only for floats that have not been rounded on their way here.
  Range<N> read(const Positions& positions) {
    const Strip values = read_strip(tensor_, positions);
    if (fits_ && are_within(values, values, model_.tiny, model_.huge)) return {values, values};
    return rounded_once(Range<N>::spanning(values, values), model_);
  }

  Range<N> read(int64_t i) {
    if (!type_.format) {
      const N whole = whole_number<N>(type_.decode_integer(tensor_.bits(i)));
      const auto exact = Range<N>::between(whole, whole);
      return model_.unit == 0 ? exact : rounded_once(exact, model_);
    }
    const double value = type_.decode(tensor_.bits(i));
    const auto exact = Range<N>::of(value);
    if (is_rounded_ && exact.regular) return exact.widened(N(type_.format->ulp(value) / 2));
    const double size = std::abs(value);
    return fits_ && size >= model_.tiny && size <= model_.huge ? exact
                                                               : rounded_once(exact, model_);
  }

  const Tensor& tensor_;
  const DTypeInfo& type_;
  const ErrorModel& model_;
  bool is_rounded_;
  bool fits_ = type_.format && type_.format->mantissa_bits <= model_.format->mantissa_bits;
};

// The elements of another node, rearranged by an index map. Open sums and products pass through.
template <class N>
class MovedValues : public NodeValues<N> {
 public:
  MovedValues(NodeValues<N>& source, int64_t source_size, const IndexMap& map,
              const FloatFormat* stored)
      : source_(source), source_size_(source_size), map_(map.merged()), stored_(stored) {}

  [[nodiscard]] Form form() const override { return stored_ ? Form::single : source_.form(); }

  // A kernel may read an output back, or keep the value from before it was rounded.
  Range<N> range(At<N> i) override {
    if (!stored_) return source_.range(mapped(map_, i));
    return with_rounded(source_.range(mapped(map_, i)), *stored_);
  }
  OpenSum<N> open_sum(At<N> i) override {
    return stored_ ? NodeValues<N>::open_sum(i) : source_.open_sum(mapped(map_, i));
  }
  OpenProduct<N> open_product(At<N> i) override {
    return stored_ ? NodeValues<N>::open_product(i) : source_.open_product(mapped(map_, i));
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
  NodeValues<N>& source_;
  int64_t source_size_;
  IndexMap map_;
  const FloatFormat* stored_;
};

// Sums or products that are gathered or joined. Where an element has one source it stays open, as
// it does when it is moved.
template <class N>
class PickedTerms : public NodeValues<N> {
 public:
  using Picks = std::function<std::optional<std::vector<Pick>>(int64_t)>;

  PickedTerms(RuleContext<N> context, ValuesPtr<N> ranges, Picks picks, Form form)
      : context_(context), ranges_(std::move(ranges)), picks_(std::move(picks)), form_(form) {}

  [[nodiscard]] Form form() const override { return form_; }
  Range<N> range(int64_t i) override { return ranges_->range(i); }
  OpenSum<N> open_sum(int64_t i) override { return read(i, &NodeValues<N>::open_sum); }
  OpenProduct<N> open_product(int64_t i) override { return read(i, &NodeValues<N>::open_product); }

 private:
  template <class T>
  T read(int64_t i, T (NodeValues<N>::*as)(int64_t)) {
    const std::optional<std::vector<Pick>> picks = picks_(i);
    if (!picks || picks->size() != 1) return (*ranges_.*as)(i);
    return (context_.values(picks->front().input).*as)(picks->front().position);
  }

  RuleContext<N> context_;
  ValuesPtr<N> ranges_;
  Picks picks_;
  Form form_;
};

// The output that this node reads back, if later ops must go on from what the kernel returned, and
// otherwise null. Where several answers are right, later results must fit the one that was given.
const Tensor* observed(const BoundGraph& bound, const Node& node) {
  if (!bound.outputs || node.stored_in.empty() ||
      bound.graph.outputs.at(node.stored_in) != node.inputs[0])
    return nullptr;
  const Tensor& given = bound.outputs->at(node.stored_in);
  const OpDef* op = bound.graph.nodes[bound.graph.origin(node.inputs[0])].op;
  const bool is_chosen = op && op->is_kernels_choice;
  return is_chosen || !info(given.dtype).format ? &given : nullptr;
}

}  // namespace

template <class N>
ValuesPtr<N> as_returned(RuleContext<N> context, size_t which) {
  const BoundGraph& bound = context.bound();
  const auto unshaped = [&](size_t at) {
    const std::vector<Node>& nodes = bound.graph.nodes;
    while (nodes[at].op && nodes[at].op->is_transparent) at = nodes[at].inputs[0];
    return at;
  };
  const size_t source = unshaped(context.node().inputs[which]);
  for (const auto& [name, last] : bound.graph.outputs) {
    if (!bound.outputs || !bound.graph.nodes[source].op || unshaped(last) != source) continue;
    const Tensor& given = bound.outputs->at(name);
    return std::make_unique<StoredValues<N>>(given, context.model(), info(given.dtype).bits == 16);
  }
  return nullptr;
}

template <class N>
ValuesPtr<N> leaf(RuleContext<N> context) {
  const Tensor* tensor = context.node().contents(context.bound().test);
  if (kIsStrip<N> && !(tensor && info(tensor->dtype).format)) return nullptr;
  if (tensor) return std::make_unique<StoredValues<N>>(*tensor, context.model());
  const double value = evaluate_real(context.node().scalar, context.bound().test);
  return context.each(
      [context, value](At<N>) { return rounded_once(Range<N>::of(value), context.model()); });
}

template <class N>
ValuesPtr<N> moved(RuleContext<N> context) {
  const Node& node = context.node();
  if (const Tensor* given = observed(context.bound(), node)) {
    if (kIsStrip<N>) return nullptr;
    return std::make_unique<StoredValues<N>>(*given, context.model(),
                                             info(given->dtype).bits == 16);
  }
  const FloatFormat* stored =
      node.stored_in.empty()
          ? nullptr
          : info(context.bound().test.tensors.at(node.stored_in).tensor.dtype).format;
  return std::make_unique<MovedValues<N>>(context.values(0), element_count(context.shape(0)),
                                          node.op->movement(context.shape(0), context.attributes()),
                                          stored);
}

template <class N>
ValuesPtr<N> picked(RuleContext<N> context) {
  // Making the picker may read indices, which float64 may be unable to decide.
  const auto picks_at = [context, picker = std::make_shared<Picker>()](int64_t i) {
    if (!*picker) {
      *picker =
          context.node().op->picker(context.shapes(), context.attributes(),
                                    [context](int64_t at) { return context.values(1).index(at); });
    }
    std::vector<Pick> picks;
    return (*picker)(i, picks) ? std::optional(std::move(picks)) : std::nullopt;
  };
  if (context.node().op->adds_picks) {
    return context.each([context, picks_at](int64_t i) {
      const auto picks = picks_at(i);
      OpenSum<N> sum{.accumulates = true, .unknown = !picks};
      for (size_t j = 0; picks && j < picks->size(); ++j)
        sum.add(context.values((*picks)[j].input).open_sum((*picks)[j].position));
      return sum;
    });
  }
  ValuesPtr<N> ranges = context.each([context, picks_at](int64_t i) {
    std::optional<Range<N>> any;
    for (const auto [input, position] : picks_at(i).value_or(std::vector<Pick>{})) {
      const Range<N> one = context.values(input).range(position);
      any = any ? hull(*any, one) : one;
    }
    return any.value_or(Range<N>::anything());
  });
  Form form = Form::single;
  for (size_t which = 0; which < context.node().inputs.size(); ++which) {
    if (context.node().op->role(which) == Role::values)
      form = std::max(form, context.values(which).form());
  }
  if (form == Form::single || context.model().unit == 0) return ranges;
  return std::make_unique<PickedTerms<N>>(context, std::move(ranges), picks_at, form);
}

template ValuesPtr<Ball> as_returned(RuleContext<Ball>, size_t);
template ValuesPtr<MpfrNumber> as_returned(RuleContext<MpfrNumber>, size_t);
template ValuesPtr<Strip> leaf(RuleContext<Strip>);
template ValuesPtr<Ball> leaf(RuleContext<Ball>);
template ValuesPtr<MpfrNumber> leaf(RuleContext<MpfrNumber>);
template ValuesPtr<Strip> moved(RuleContext<Strip>);
template ValuesPtr<Ball> moved(RuleContext<Ball>);
template ValuesPtr<MpfrNumber> moved(RuleContext<MpfrNumber>);
template ValuesPtr<Ball> picked(RuleContext<Ball>);
template ValuesPtr<MpfrNumber> picked(RuleContext<MpfrNumber>);

}  // namespace kerncheck::oracle
