// Matrix products and convolutions.

#include "core/ops/products.hpp"

#include "core/ops/quantization.hpp"
#include "oracle/line.hpp"
#include "oracle/operands.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// An operand's elements, each with the smallest normal value of its format.
template <class N>
struct Reader {
  std::function<Range<N>(int64_t position)> range;
  std::function<double(int64_t position)> least;
};

template <class N>
Operands operands_of(Use<N> use) {
  return {use.problem(), use.node().inputs[0], use.node().inputs[1], use.rules()};
}

// The lines of one operand, by number.
template <class N>
class Lines {
 public:
  /// A negative position is padding.
  using Position = std::function<int64_t(int64_t line, int64_t i)>;

  Lines(Use<N> use, int64_t length, Reader<N> reader, Position position)
      : rules_(&use.rules()),
        length_(length),
        reader_(std::move(reader)),
        position_(std::move(position)),
        memo_(std::make_shared<Memo<Line<N>>>(use.evaluator->budget(), Line<N>::bytes(length))) {}

  const Line<N>& operator[](int64_t line) const {
    return memo_->get(line, [&] {
      int64_t at = 0;
      return Line<N>(
          length_, *rules_,
          [&](int64_t i) {
            at = position_(line, i);
            return at < 0 ? Range<N>::of(0) : reader_.range(at);
          },
          [&](int64_t) { return at < 0 ? 0 : reader_.least(at); });
    });
  }

 private:
  const Arithmetic* rules_;
  int64_t length_;
  Reader<N> reader_;
  Position position_;
  std::shared_ptr<Memo<Line<N>>> memo_;
};

template <class N>
Reader<N> reader(Use<N> use, size_t which) {
  return {[x = use.whole(which)](int64_t i) { return x.range(i); },
          [least = operands_of(use).least[which]](int64_t) { return least; }};
}

// `start` is what each sum begins with.
template <class N>
Made<N> multiply(Use<N> use, const Reader<N>& left, const Reader<N>& right, Tally<N> start) {
  const Operands operands = operands_of(use);
  if (operands.accumulator) start.add({.accumulates = true, .accumulator = operands.accumulator});
  const MatmulShape shape(use.shape(0), use.shape(1));
  const int64_t m = shape.m;
  const int64_t k = shape.k;
  const int64_t n = shape.n;
  const Lines<N> rows(use, k, left, [=](int64_t row, int64_t i) { return row * k + i; });
  const Lines<N> columns(use, k, right, [along = Rows(0, k, n)](int64_t column, int64_t i) {
    return along.at(column, i);
  });
  const IndexMap lefts = broadcast_map(shape.left_batch, shape.batch).merged();
  const IndexMap rights = broadcast_map(shape.right_batch, shape.batch).merged();
  return use.each([=](int64_t i) {
    const int64_t batch = i / n / m;
    Tally<N> sum = rows[lefts.at(batch) * m + i / n % m].times(
        columns[rights.at(batch) * n + i % n], operands.unit);
    if (start.accumulates) sum.add(start);
    return sum;
  });
}

template <class N>
Made<N> matmul(Use<N> use) {
  const DTypeInfo* stated = use.attributes().dtype("accumulator");
  return multiply<N>(
      use, reader(use, 0), reader(use, 1),
      {.accumulates = stated != nullptr, .accumulator = stated ? stated->format : nullptr});
}

// With the scales left until after the sum, these limits keep every intermediate clear of
// overflow, and what underflows below kFlushed for each term.
constexpr double kWidestScale = 0x1p24;
constexpr double kLargestCode = 0x1p32;
constexpr double kFlushed = 0x1p-76;

// A kernel may also round a dequantized weight to the activations' dtype.
template <class N>
Reader<N> dequantized(Use<N> use, size_t side) {
  const FloatFormat* other = narrowest_input(use.problem(), use.node().inputs[1 - side], 16);
  const Input<N> scales = use.whole(2 + side);
  const Granularity scale_of(use.shapes(), 2 + side, use.attributes());
  const auto least = [=, own = operands_of(use).least[side]](int64_t i) {
    const double scaled = own == 0 ? 0 : own * nearest(scales.range(scale_of.at(i)).largest());
    return std::max(scaled, other ? other->min_normal() : 0);
  };
  const auto range = [use, other, scales, scale_of, codes = use.whole(side),
                      zeros = use.whole(4 + side),
                      zero_of = Granularity(use.shapes(), 4 + side, use.attributes())](int64_t i) {
    const Arithmetic& rules = use.rules();
    Tally<N> centred = codes.tally(i);
    centred.add(zeros.tally(zero_of.at(i)).negated());
    Range<N> code = centred.settle(rules);
    const Range<N> scale = scales.range(scale_of.at(i));
    if (!code.regular || !scale.regular || less(N(kLargestCode), code.largest()) ||
        less(N(kWidestScale), scale.largest()) || less(scale.smallest(), N(1 / kWidestScale))) {
      return Range<N>::anything();
    }
    if (scale.is(1)) return code;
    const Range<N> value = Product<N>::of(code)
                               .times(Product<N>::of(scale), rules)
                               .value.widened_relatively(2 * rules.unit);
    return other && rules.unit != 0 ? with_rounded(value, *other) : value;
  };
  return {range, least};
}

template <class N>
Made<N> qmatmul(Use<N> use) {
  const double flushed =
      use.rules().unit == 0 ? 0 : kFlushed * static_cast<double>(use.shape(0).back());
  return multiply<N>(use, dequantized(use, 0), dequantized(use, 1),
                     {.low = -flushed, .high = flushed, .grain = kNoGrain, .accumulates = true});
}

template <class N>
Made<N> conv(Use<N> use) {
  const ConvShape shape(use.shapes(), use.attributes());
  const Shape sites(shape.result.begin() + 2, shape.result.end());
  const int64_t site_count = element_count(sites);
  const int64_t taps = element_count(shape.window);
  const int64_t channels = use.shape(1)[1];
  const int64_t length = channels * taps;
  const Lines<N> filters(use, length, reader(use, 1),
                         [length](int64_t filter, int64_t i) { return filter * length + i; });
  // Patches are numbered by image, then group, then site.
  const Lines<N> patches(use, length, reader(use, 0), [=](int64_t patch, int64_t i) -> int64_t {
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
  return use.each([=, bias = use.spread(2, {count}), per_group = count / shape.groups,
                   operands = operands_of(use)](int64_t i) {
    const int64_t plane = i / site_count;
    Tally<N> sum = patches[plane / per_group * site_count + i % site_count].times(
        filters[plane % count], operands.unit);
    sum.accumulator = operands.accumulator;
    sum.add(bias.tally(plane % count));
    return sum;
  });
}

}  // namespace

template <class N>
Rules<N> product_rules() {
  return {{"matmul", matmul<N>}, {"qmatmul", qmatmul<N>}, {"conv", conv<N>}};
}

template Rules<Ball> product_rules();
template Rules<Big> product_rules();

}  // namespace kerncheck::oracle
