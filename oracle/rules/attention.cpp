// The rule for attention, one query at a time. The bound covers the plain formula and flash
// attention: tiles in any order, exp2 with the scale folded in, and probabilities rounded to the
// values' dtype. Exact values are carried in N, and the radii around them in doubles.

#include "core/ops/products.hpp"
#include "oracle/intervals/dot_operand.hpp"
#include "oracle/intervals/rowwise.hpp"
#include "oracle/intervals/step_functions.hpp"
#include "oracle/intervals/tensor_core_model.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// A kernel may put off rescaling, and so hold weights up to this.
constexpr double kLargestWeight = 256;
// A logit this far below the largest has no weight in f32.
constexpr double kNegligible = 110;

template <class N>
class Attention : public CachedRows<N, Range<N>> {
 public:
  using R = Range<N>;

  Attention(RuleContext<N> context, const AttentionShape& shape)
      : CachedRows<N, R>(context.evaluator->budget(), context.model(),
                         Rows(shape.result, shape.result.size() - 1),
                         [this](int64_t row) { return attend(row); }),
        context_(context),
        model_(context.model()),
        shape_(shape),
        keys_(context.evaluator->budget(),
              static_cast<double>(shape.keys) * DotOperand<N>::bytes(shape.width)),
        values_(context.evaluator->budget(),
                static_cast<double>(shape.value_width) * DotOperand<N>::bytes(shape.keys)),
        rounded_to_(model_.unit == 0 ? nullptr
                                     : narrowest_input(context.bound(), context.node().inputs[2])),
        logits_core_(context.bound(), context.node().inputs[0], context.node().inputs[1], model_),
        values_core_(context.bound(), context.node().inputs[2], context.node().inputs[2], model_) {
    const BoundGraph& bound = context.bound();
    for (const size_t which : {3, 4}) {
      const size_t input = context.node().inputs[which];
      if (bound.graph.nodes[input].scalar.integer == (which == 3 ? 1 : 0)) continue;
      (which == 3 && is_whole(bound, input) ? masks_ : biases_)
          .push_back(context.input_in(which, shape.logits));
    }
  }

 private:
  struct Logit {
    int64_t key;
    N value;
    double radius;
    bool is_hidden = false;  // By a finite bias that stands for -inf.
  };
  struct Weights {
    PackedNumbers<N> values, radii;
    N sum{0};
    double sum_radius = 0;
  };
  using Matrix = std::vector<DotOperand<N>>;

  const Matrix& matrix(RowCache<Matrix>& cache, size_t which, int64_t number, const Rows& rows) {
    return cache.get(number, [&] {
      const BroadcastInput<N> x = context_.input_as_is(which);
      Matrix result;
      result.reserve(rows.count);
      for (int64_t row = number * rows.count; row < (number + 1) * rows.count; ++row) {
        result.emplace_back(
            rows.length, model_, [&](int64_t i) { return x.range(rows.at(row, i)); },
            [&](int64_t) { return (which == 1 ? logits_core_ : values_core_).least[1]; });
      }
      return result;
    });
  }

  std::vector<R> attend(int64_t row) {
    std::vector<R> result(shape_.value_width, R::anything());
    const std::optional<std::vector<Logit>> logits = logits_of(row);
    if (!logits) return result;
    if (logits->empty()) {
      result.assign(result.size(), Rowwise<N>::when_masked(context_.template word<Masked>("masked"),
                                                           R::anything()));
    }
    const Weights weights = weigh(*logits);
    const double least_sum = nearest(weights.sum) - weights.sum_radius;
    const Matrix& columns = matrix(values_, 2, shape_.value_of.at(row / shape_.queries),
                                   {shape_.value_width, shape_.keys, shape_.value_width});
    const size_t count = weights.values.items.size();
    const auto keys = static_cast<double>(shape_.keys);
    for (size_t i = 0; i < result.size(); ++i) {
      const DotOperand<N>& column = columns[i];
      // A masked NaN or infinity may still be multiplied by its weight of zero.
      if (!column.regular ||
          column.largest * keys * kLargestWeight > std::max(model_.huge, kF32.max_finite())) {
        result[i] = R::anything();
      } else if (least_sum > 0x1p-20) {
        const N centre = dot(weights.values, column.middles, count).sum / weights.sum;
        double radius = nearest(dot(weights.radii, column.middles, count).magnitudes) +
                        std::abs(nearest(centre)) * weights.sum_radius;
        if (column.has_width())
          radius += nearest(dot(weights.values, column.radii, count).sum +
                            dot(weights.radii, column.radii, count).sum);
        radius += 2 * keys * values_core_.unit * column.padded;  // No weight is above one.
        const double flushed = model_.unit == 0 ? 0 : 2 * keys * model_.tiny;
        result[i] =
            limited(R::between(centre, centre).widened(N(radius / least_sum + flushed)), model_);
      }
    }
    return result;
  }

  // Those of the keys that are not masked. Nothing if any, masked or not, may be NaN or overflow.
  std::optional<std::vector<Logit>> logits_of(int64_t row) {
    const int64_t batch = row / shape_.queries;
    const int64_t query = row % shape_.queries;
    const BroadcastInput<N> q = context_.input_as_is(0);
    const int64_t first = (shape_.query_of.at(batch) * shape_.queries + query) * shape_.width;
    const DotOperand<N> query_row(
        shape_.width, model_, [&](int64_t i) { return q.range(first + i); },
        [&](int64_t) { return logits_core_.least[0]; });
    const Matrix& keys = matrix(keys_, 1, shape_.key_of.at(batch), {shape_.keys, shape_.width, 1});
    const Attributes& given = context_.attributes();
    const auto width = static_cast<double>(shape_.width);
    const N scale = given.values.contains("scale")
                        ? N(given.real("scale", 1))
                        : N(1) / apply(Function::sqrt, N(std::max(width, 1.0)));
    const double size = std::abs(nearest(scale));
    const double reach = 2 * std::max(size, 1.0);
    const auto is_safe = [&](const DotOperand<N>& key) {
      return key.regular &&
             std::max({query_row.largest, key.largest, query_row.largest * key.largest * width}) *
                     reach <=
                 model_.huge;
    };
    if (!query_row.regular || !std::ranges::all_of(keys, is_safe)) return std::nullopt;

    int64_t end = shape_.keys;
    if (given.flag("causal"))
      end = std::min(end, query + 1 + (given.flag("align") ? shape_.keys - shape_.queries : 0));
    const double growth =
        compounded(adding(logits_core_).accumulated(width + 1) + 10 * model_.unit);
    std::vector<Logit> logits;
    logits.reserve(std::max<int64_t>(end, 0));
    for (int64_t key = 0; key < (biases_.empty() ? end : shape_.keys); ++key) {
      const R bias = bias_at(row * shape_.keys + key);
      if (!bias.regular && !bias.is(-kInfinity)) return std::nullopt;
      if (!bias.regular || key >= end) continue;
      const DotProduct<N> product = dot(query_row.middles, keys[key].middles, shape_.width);
      const double spread = nearest(query_row.width_with(keys[key])) +
                            query_row.alignment_with(keys[key], logits_core_.unit);
      const double flushed =
          model_.unit == 0
              ? 0
              : model_.tiny * width * (2 + query_row.largest + keys[key].largest) * reach;
      logits.push_back(
          {key, product.sum * scale,
           size * (spread + (nearest(product.magnitudes) + spread) * growth) + flushed});
      if (bias.is(0)) continue;
      if (less(N(model_.huge / 4), bias.high)) return std::nullopt;
      // Times log2(e), the lowest finite bias overflows to -inf.
      if (less(bias.low, N(-model_.huge / 4))) logits.back().radius += model_.huge / 8;
      logits.back().is_hidden = nearest(bias.low) <= kLowestSentinel;
      logits.back().value = logits.back().value + bias.middle();
      logits.back().radius += nearest(bias.radius()) + 4 * model_.unit * nearest(bias.largest());
    }
    return leaks(logits) ? std::nullopt : std::optional(std::move(logits));
  }

  [[nodiscard]] ErrorModel adding(const TensorCoreModel& tensor_core) const {
    return tensor_core.accumulator ? model_.adding_in(*tensor_core.accumulator) : model_;
  }

  // Whether a finite mask fails to hide a key, so that a kernel with a true mask would differ.
  // That mask may also have replaced the logit, which is why the test is on the bias alone too.
  static bool leaks(const std::vector<Logit>& logits) {
    double peak = -kInfinity;
    double hidden = -kInfinity;
    for (const Logit& logit : logits) {
      const double value = nearest(logit.value);
      if (logit.is_hidden) hidden = std::max({hidden, value + logit.radius, kLowestSentinel});
      if (!logit.is_hidden) peak = std::max(peak, value - logit.radius);
    }
    return hidden > peak - kNegligible;
  }

  [[nodiscard]] R bias_at(int64_t position) const {
    R total = R::of(0);
    for (const BroadcastInput<N>& bias : biases_)
      total = Elementwise<N>::plus(total, bias.range(position), model_);
    for (const BroadcastInput<N>& mask : masks_) {
      const R kept = StepFunctions<N>::is_nonzero(mask.range(position));
      if (!kept.is(1))
        return kept.is(0) && (total.regular || total.is(-kInfinity)) ? R::of(-kInfinity)
                                                                     : R::anything();
    }
    return total;
  }

  // Each radius takes in all the error that is in proportion to that key's share of the sums.
  [[nodiscard]] Weights weigh(const std::vector<Logit>& logits) const {
    double peak = -kInfinity;
    for (const Logit& logit : logits) peak = std::max(peak, nearest(logit.value));
    const auto live = static_cast<double>(logits.size());
    const double relative =
        Rowwise<N>::softmax_error(live, model_) + model_.operand +
        (values_core_.accumulator ? adding(values_core_).accumulated(live + 1) : 0) +
        (rounded_to_ ? rounded_to_->ulp(1) / 2 : 0);
    Weights weights;
    weights.values.reserve(logits.size());
    std::vector<double> radii;
    for (const Logit& logit : logits) {
      for (; std::ssize(radii) < logit.key; radii.push_back(0)) weights.values.push_back(N(0));
      const N distance = logit.value - N(peak);
      const N weight = Elementwise<N>::bounded_exp(distance, model_);
      const double slack =
          logit.radius + 4 * model_.unit * (std::abs(nearest(distance)) + std::abs(peak));
      const double own = slack < 0.5
                             ? nearest(weight) * slack * (1 + slack)
                             : std::exp(std::clamp(nearest(distance) + slack, -300.0, 300.0));
      radii.push_back(own + (nearest(weight) + own) * relative);
      weights.values.push_back(weight);
      weights.sum = weights.sum + weight;
    }
    // A probability may underflow, before or after it is divided by the sum.
    const double lost =
        model_.unit == 0 ? 0 : std::max(2 * model_.tiny, rounded_to_ ? rounded_to_->ulp(0) / 2 : 0);
    for (const Logit& logit : logits) radii[logit.key] += lost * (1 + nearest(weights.sum));
    weights.radii.reserve(radii.size());
    for (const double radius : radii) {
      weights.radii.push_back(N(radius));
      weights.sum_radius += radius;
    }
    return weights;
  }

  RuleContext<N> context_;
  const ErrorModel& model_;
  AttentionShape shape_;
  RowCache<Matrix> keys_, values_;
  const FloatFormat* rounded_to_;
  TensorCoreModel logits_core_, values_core_;
  std::vector<BroadcastInput<N>> masks_, biases_;
};

}  // namespace

template <class N>
RuleTable<N> attention_rules() {
  return {{"attention", [](RuleContext<N> context) -> ValuesPtr<N> {
             return std::make_unique<Attention<N>>(
                 context, AttentionShape(context.shapes(), context.attributes()));
           }}};
}

template RuleTable<Ball> attention_rules();
template RuleTable<MpfrNumber> attention_rules();

}  // namespace kerncheck::oracle
