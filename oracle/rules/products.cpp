// The rules for matrix products and convolutions.

#include "core/ops/products.hpp"

#include "core/ops/quantization.hpp"
#include "oracle/intervals/dot_operand.hpp"
#include "oracle/intervals/regrouping.hpp"
#include "oracle/intervals/tensor_core_model.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// An operand's elements, each with the smallest normal value of its format.
template <class N>
struct OperandReader {
  std::function<typename LinearOperand<N>::Element(At<N> position)> element;
  std::function<double(At<N> position)> least;
};

template <class N>
TensorCoreModel tensor_core_of(RuleContext<N> context) {
  return {context.bound(), context.node().inputs[0], context.node().inputs[1], context.model()};
}

// The rows, columns, filters or patches of one input, each built as a DotOperand on demand and
// cached.
template <class N>
class DotOperands {
 public:
  /// Where item `i` of an operand lies. A negative position, or a spare lane, is padding.
  using Position = std::function<std::decay_t<At<N>>(int64_t number, int64_t i)>;

  /// `is_row` marks the left side of a product of strips; see DotOperand.
  DotOperands(RuleContext<N> context, int64_t items, OperandReader<N> reader, Position position,
              bool is_row = false)
      : model_(&context.model()),
        items_(items),
        reader_(std::move(reader)),
        position_(std::move(position)),
        is_row_(is_row),
        cache_(std::make_shared<RowCache<DotOperand<N>>>(context.evaluator->budget(),
                                                         DotOperand<N>::bytes(items))) {}

  const DotOperand<N>& operator[](int64_t number) const {
    return cache_->get(number, [&] {
      double least = 0;
      Plain<N> grain = kAnyGrain, peak = 0;
      const auto item = [&](int64_t i) {
        const auto at = position_(number, i);
        least = 0;
        if constexpr (!kIsStrip<N>) {
          if (at < 0) return Range<N>::of(0);
        }
        auto element = reader_.element(at);
        if constexpr (kIsStrip<N>) pad(element, at.count);
        least = reader_.least(at);
        grain = min(grain, element.grain);
        peak = max(peak, element.peak);
        return std::move(element.range);
      };
      DotOperand<N> operand(items_, *model_, item, [&](int64_t) { return least; });
      operand.grain = min(operand.grain, grain);
      operand.peak = peak;
      if constexpr (kIsStrip<N>) {
        if (is_row_) operand.join_lanes();
      }
      return operand;
    });
  }

 private:
  // The spare lanes of a row must add nothing. Those of columns are never used, and take no path
  // of their own if they hold ones.
  void pad(typename LinearOperand<N>::Element& element, int64_t count) const {
    const LaneMask used = LaneMask::first(count);
    if (everywhere(used)) return;
    const Strip spare = is_row_ ? 0.0 : 1.0;
    element = {{select(used, element.range.low, spare), select(used, element.range.high, spare)},
               select(used, element.grain, kAnyGrain),
               select(used, element.peak, 0.0)};
  }

  const ErrorModel* model_;
  int64_t items_;
  OperandReader<N> reader_;
  Position position_;
  bool is_row_;
  std::shared_ptr<RowCache<DotOperand<N>>> cache_;
};

template <class N>
OperandReader<N> reader(RuleContext<N> context, size_t which) {
  const int64_t length = context.node().op->multiplications(context.shapes());
  const LinearOperand<N> operand(context.input_as_is(which), length, context.model());
  return {[operand](At<N> i) { return operand.at(i); },
          [least = tensor_core_of(context).least[which]](At<N>) { return least; }};
}

// `start` is what each sum begins with.
template <class N>
ValuesPtr<N> multiply(RuleContext<N> context, const OperandReader<N>& left,
                      const OperandReader<N>& right, OpenSum<N> start) {
  const TensorCoreModel tensor_core = tensor_core_of(context);
  if (tensor_core.accumulator)
    start.add({.accumulates = true, .accumulator = tensor_core.accumulator});
  const MatmulShape shape(context.shape(0), context.shape(1));
  const int64_t m = shape.m;
  const int64_t k = shape.k;
  const int64_t n = shape.n;
  if (!context.suits(n, sizeof(OpenSum<N>)) || !context.suits(k, 0) ||
      !context.suits(kWidth<N>, DotOperand<N>::bytes(k)))
    return nullptr;
  const int64_t panels = items_in<N>(n);  // Each is a column, or 64 of them.
  const DotOperands<N> rows(
      context, items_in<N>(k), left,
      [k](int64_t row, int64_t i) { return item_of<N>({1, k, 1}, row * k, i); }, true);
  const DotOperands<N> columns(context, k, right, [=](int64_t panel, int64_t i) {
    return item_of<N>({1, n, 1}, (panel / panels * k + i) * n, panel % panels);
  });
  const IndexMap lefts = broadcast_map(shape.left_batch, shape.batch).merged();
  const IndexMap rights = broadcast_map(shape.right_batch, shape.batch).merged();
  const auto product = [=](int64_t result_row, int64_t panel) {
    const int64_t batch = result_row / m;
    const DotOperand<N>& row = rows[lefts.at(batch) * m + result_row % m];
    if (!row.regular) return OpenSum<N>{.unknown = true};  // The weights then need no reading.
    OpenSum<N> sum = row.times(columns[rights.at(batch) * panels + panel], tensor_core.unit);
    if (start.accumulates) sum.add(start);
    return sum;
  };
  if constexpr (kIsStrip<N>) {
    return context.by_row({element_count(shape.batch) * m, n, 1}, [=](int64_t row) {
      std::vector<OpenSum<N>> sums;
      sums.reserve(panels);
      for (int64_t panel = 0; panel < panels; ++panel) sums.push_back(product(row, panel));
      return sums;
    });
  } else {
    return context.each([=](int64_t i) { return product(i / n, i % n); });
  }
}

template <class N>
ValuesPtr<N> matmul(RuleContext<N> context) {
  const DTypeInfo* stated = context.attributes().dtype("accumulator");
  return multiply<N>(
      context, reader(context, 0), reader(context, 1),
      {.accumulates = stated != nullptr, .accumulator = stated ? stated->format : nullptr});
}

// With the scales left until after the sum, these limits keep every intermediate clear of
// overflow, and what underflows below kFlushed for each term.
constexpr double kWidestScale = 0x1p24;
constexpr double kLargestCode = 0x1p32;
constexpr double kFlushed = 0x1p-76;

// A kernel may also round a dequantized weight to the activations' dtype.
template <class N>
OperandReader<N> dequantized(RuleContext<N> context, size_t side) {
  const FloatFormat* other = narrowest_input(context.bound(), context.node().inputs[1 - side], 16);
  const BroadcastInput<N> scales = context.input_as_is(2 + side);
  const Granularity scale_of(context.shapes(), 2 + side, context.attributes());
  const auto least = [=, own = tensor_core_of(context).least[side]](int64_t i) {
    const double scaled = own == 0 ? 0 : own * nearest(scales.range(scale_of.at(i)).largest());
    return std::max(scaled, other ? other->min_normal() : 0);
  };
  const auto range =
      [context, other, scales, scale_of, codes = context.input_as_is(side),
       zeros = context.input_as_is(4 + side),
       zero_of = Granularity(context.shapes(), 4 + side, context.attributes())](int64_t i) {
        const ErrorModel& model = context.model();
        OpenSum<N> centred = codes.open_sum(i);
        centred.add(zeros.open_sum(zero_of.at(i)).negated());
        Range<N> code = centred.to_range(model);
        const Range<N> scale = scales.range(scale_of.at(i));
        if (!code.regular || !scale.regular || less(N(kLargestCode), code.largest()) ||
            less(N(kWidestScale), scale.largest()) || less(scale.smallest(), N(1 / kWidestScale))) {
          return Range<N>::anything();
        }
        if (scale.is(1)) return code;
        const Range<N> value = OpenProduct<N>::of(code)
                                   .times(OpenProduct<N>::of(scale), model)
                                   .value.widened_relatively(2 * model.unit);
        return other && model.unit != 0 ? with_rounded(value, *other) : value;
      };
  return {[range](int64_t i) { return typename LinearOperand<N>::Element{range(i)}; }, least};
}

template <class N>
ValuesPtr<N> qmatmul(RuleContext<N> context) {
  const double flushed =
      context.model().unit == 0 ? 0 : kFlushed * static_cast<double>(context.shape(0).back());
  return multiply<N>(context, dequantized(context, 0), dequantized(context, 1),
                     {.low = -flushed, .high = flushed, .grain = kNoGrain, .accumulates = true});
}

template <class N>
ValuesPtr<N> conv(RuleContext<N> context) {
  const ConvShape shape(context.shapes(), context.attributes());
  const Shape sites(shape.result.begin() + 2, shape.result.end());
  const int64_t site_count = element_count(sites);
  const int64_t taps = element_count(shape.window);
  const int64_t channels = context.shape(1)[1];
  const int64_t length = channels * taps;
  const DotOperands<N> filters(context, length, reader(context, 1),
                               [length](int64_t filter, int64_t i) { return filter * length + i; });
  // Patches are numbered by image, then group, then site.
  const DotOperands<N> patches(
      context, length, reader(context, 0), [=](int64_t patch, int64_t i) -> int64_t {
        int64_t offset = 0;
        int64_t step = 1;
        int64_t site = patch % site_count;
        int64_t tap = i % taps;
        for (size_t axis = sites.size(); axis-- > 0; step *= shape.space[axis]) {
          const int64_t at = site % sites[axis] * shape.stride[axis] +
                             tap % shape.window[axis] * shape.dilation[axis] - shape.padding[axis];
          if (at < 0 || at >= shape.space[axis]) return -1;
          offset += at * step;
          site /= sites[axis];
          tap /= shape.window[axis];
        }
        return (patch / site_count * channels + i / taps) * step + offset;
      });
  const int64_t count = shape.result[1];
  return context.each([=, bias = context.input_in(2, {count}), per_group = count / shape.groups,
                       tensor_core = tensor_core_of(context)](int64_t i) {
    const int64_t plane = i / site_count;
    OpenSum<N> sum = patches[plane / per_group * site_count + i % site_count].times(
        filters[plane % count], tensor_core.unit);
    sum.accumulator = tensor_core.accumulator;
    sum.add(bias.open_sum(plane % count));
    return sum;
  });
}

}  // namespace

template <class N>
RuleTable<N> product_rules() {
  RuleTable<N> table{{"matmul", matmul<N>}};
  if constexpr (!kIsStrip<N>) table.insert({{"qmatmul", qmatmul<N>}, {"conv", conv<N>}});
  return table;
}

template RuleTable<Strip> product_rules();
template RuleTable<Ball> product_rules();
template RuleTable<MpfrNumber> product_rules();

}  // namespace kerncheck::oracle
