// The rules for quantizers, and for the scales that they may choose.

#include "core/ops/quantization.hpp"

#include <tuple>

#include "oracle/intervals/node_types.hpp"
#include "oracle/intervals/quantizer.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// Reads each element of a quantization op's input with its scale and zero point.
template <class N>
struct ScaledInput {
  BroadcastInput<N> values, scales, zeros;
  Granularity scale_of, zero_of;

  explicit ScaledInput(RuleContext<N> context)
      : values(context.input_as_is(0)),
        scales(context.input_as_is(1)),
        zeros(context.input_as_is(2)),
        scale_of(context.shape(0), context.shape(1), context.attributes()),
        zero_of(context.shape(0), context.shape(2), context.attributes()) {}

  [[nodiscard]] Range<N> scale(int64_t i) const { return scales.range(scale_of.at(i)); }
  [[nodiscard]] Range<N> zero(int64_t i) const { return zeros.range(zero_of.at(i)); }
};

// The codes that a `quantize` may return.
template <class N>
class QuantizedCodes : public NodeValues<N> {
 public:
  explicit QuantizedCodes(RuleContext<N> context)
      : returned_(as_returned(context, 1)),
        x_(context),
        quantizer_{
            code_type(context.bound(), context.number), context.model(),
            context.template word<Ties>("ties"),        context.attributes().flag("narrow"),
            context.attributes().flag("offset"),        returned_ || reads_an_output(context)} {
    if (returned_) x_.scales = {*returned_, {}, {}};
  }

  Range<N> range(int64_t i) override {
    Range<N> codes = quantizer_.codes(x_.values.range(i), x_.scale(i), x_.zero(i));
    if (codes.regular && !codes.is_point() && open_.size() < kMaxOpen) open_.push_back(i);
    return codes;
  }
  std::string fault(int64_t i, double got) override {
    return quantizer_.fault(x_.values.range(i), x_.scale(i), x_.zero(i), got);
  }

  // Among elements that have a choice of code, a larger value must not get the smaller one.
  [[nodiscard]] bool has_joint_check() const override { return true; }
  std::optional<Violation> check_jointly(const Observed& got) override {
    std::vector<std::tuple<int64_t, int64_t, double, double, int64_t>> order;
    for (const int64_t i : open_) {
      const Range<N> value = x_.values.range(i);
      if (value.is_point())
        order.emplace_back(x_.scale_of.at(i), x_.zero_of.at(i), nearest(value.low), got(i), i);
    }
    std::ranges::sort(order);
    for (size_t at = 1; at < order.size(); ++at) {
      const auto [scale, zero, value, code, i] = order[at];
      const auto [scale_before, zero_before, smaller, its_code, other] = order[at - 1];
      if (scale != scale_before || zero != zero_before || code >= its_code) continue;
      return Violation{
          i, fmt::format("codes must not fall as values rise: this is for {}, and {} got {}", value,
                         smaller, its_code)};
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kMaxOpen = 1 << 16;

  static bool reads_an_output(RuleContext<N> context) {
    const Graph& graph = context.bound().graph;
    return std::ranges::any_of(graph.behind(context.node().inputs[1]),
                               [&](size_t node) { return !graph.nodes[node].stored_in.empty(); });
  }

  ValuesPtr<N> returned_;
  ScaledInput<N> x_;
  Quantizer<N> quantizer_;
  std::vector<int64_t> open_;
};

// As (q - z) * s, or as q * s - z * s, which may cancel.
template <class N>
ValuesPtr<N> dequantize(RuleContext<N> context, const std::shared_ptr<NodeValues<N>>& codes) {
  ScaledInput<N> x(context);
  if (codes) x.values = {*codes, {}, {}};
  return context.each([context, x, codes](int64_t i) {
    const ErrorModel& model = context.model();
    const Range<N> zero = x.zero(i);
    const OpenProduct<N> scale = x.scales.open_product(x.scale_of.at(i));
    OpenProduct<N> result =
        OpenProduct<N>::of(Elementwise<N>::plus(x.values.range(i), zero.negated(), model))
            .times(scale, model);
    if (model.reorders && result.value.regular)
      result.value =
          result.value.widened(zero.largest() * scale.value.largest() * N(4 * model.unit));
    return result;
  });
}

template <class N>
ValuesPtr<N> e8m0(RuleContext<N> context) {
  return context.each([context, x = context.input(0)](int64_t i) {
    const Range<N> byte = x.range(i);
    if (!byte.regular || nearest(byte.low) < 0 || nearest(byte.high) > 254)
      return Range<N>::anything();
    const auto power = [](const N& end) {
      return std::ldexp(1.0, static_cast<int>(nearest(end)) - 127);
    };
    return limited(Range<N>::between(power(byte.low), power(byte.high)), context.model());
  });
}

// What one block reaches below and above zero.
template <class N>
struct BlockExtent {
  Range<N> below = Range<N>::of(0), above = Range<N>::of(0);

  BlockExtent(RuleContext<N> context, int64_t position) {
    const Rows rows = context.rows();
    const int64_t block = context.attributes().integer("block", std::max<int64_t>(rows.length, 1));
    const Rows blocks = rows.with_length(std::max<int64_t>((rows.length + block - 1) / block, 1));
    const int64_t first = blocks.place_of(position) * block;
    for (int64_t i = first; i < std::min(first + block, rows.length); ++i) {
      const Range<N> value = context.values(0).range(rows.at(blocks.row_of(position), i));
      below =
          value.regular ? Elementwise<N>::maximum(below, value.negated()) : Range<N>::anything();
      above = Elementwise<N>::maximum(above, value);
    }
  }

  [[nodiscard]] Range<N> magnitude() const { return Elementwise<N>::maximum(below, above); }
};

// A scale must be finite, bring its block within half a step of the codes, and waste none of them.
template <class N>
class ChosenScales : public NodeValues<N> {
 public:
  explicit ChosenScales(RuleContext<N> context)
      : context_(context), stored_(stored_type(context.bound(), context.number)) {}

  Range<N> range(int64_t i) override {
    const ErrorModel& model = context_.model();
    const Attributes& given = context_.attributes();
    const DTypeInfo& codes = *given.dtype("to");
    const BlockExtent<N> reach(context_, i);
    const bool affine = given.flag("affine");
    const Range<N> span =
        affine ? Elementwise<N>::plus(reach.below, reach.above, model) : reach.magnitude();
    if (!span.regular) return Range<N>::anything();
    const double steps = codes.highest() - (affine ? codes.lowest() : 0);
    const Range<N> tight =
        Range<N>::between(span.low / N(steps + (codes.format || affine ? 0 : 0.5)),
                          span.high / N(steps))
            .widened_relatively(6 * model.unit);
    const FloatFormat& format = stored_ && stored_->format ? *stored_->format : kF32;
    // Where there is next to nothing to cover, quantizers put in all sorts of constants.
    if (less(tight.low, N(std::max(format.min_normal(), 4 * model.tiny)))) {
      return Range<N>::between(limited(tight, model).low, format.max_finite());
    }
    // A narrow scale may be rounded up, so as still to cover its block.
    const double up =
        format.mantissa_bits < kF32.mantissa_bits ? format.ulp(nearest(tight.high)) / 2 : 0;
    const N high = tight.high + N(given.real("eps", 1e-5) + up);
    // An 8-bit scale is meant to saturate. For a wider one, overflow is past what the format is
    // for.
    const N most = format.max_finite();
    return Range<N>::between(min(tight.low, most),
                             format.mantissa_bits < kBf16.mantissa_bits ? min(high, most) : high);
  }

  std::string fault(int64_t i, double got) override {
    if (!std::isfinite(got)) return "a scale must be finite";
    return got < nearest(range(i).low) ? "the scale does not cover its block"
                                       : "the scale leaves codes unused";
  }

 private:
  RuleContext<N> context_;
  const DTypeInfo* stored_;
};

// The MX specification rounds the block's largest magnitude down to a power of two, and so may
// saturate it. Libraries also round it up, or to nearest.
template <class N>
ValuesPtr<N> mx_exponent(RuleContext<N> context) {
  enum class Rule : uint8_t { any, floor, ceil };
  const auto exponent = [context](int64_t i) {
    const Range<N> most = BlockExtent<N>(context, i).magnitude();
    if (!most.regular) return Range<N>::anything();
    const Rule rule = context.template word<Rule>("rule");
    const double top = context.attributes().dtype("to")->highest();
    const double unit = std::exp2(std::logb(top));
    const auto below = [](double value) { return std::logb(value) + 127; };
    const auto above = [&](double value) { return below(std::nextafter(value, 0.0)) + 1; };
    const double low = rule == Rule::ceil
                           ? above(nearest(most.low) / top * (1 - 2 * context.model().unit))
                           : below(nearest(most.low) / unit);
    // Such a block rounds to zeros under any scale, and libraries give it one of at most 1.
    if (low < 1) return Range<N>::between(0, 127);
    const double high = rule == Rule::floor
                            ? below(nearest(most.high) / unit)
                            : above(nearest(most.high) / (rule == Rule::ceil ? top : unit));
    return Range<N>::between(std::min(low, 254.0), std::min(high, 254.0));
  };
  return context.each(exponent, 1);
}

template <class N, class Kind>
ValuesPtr<N> make(RuleContext<N> context) {
  return std::make_unique<Kind>(context);
}

}  // namespace

template <class N>
RuleTable<N> quantization_rules() {
  return {{"quantize", make<N, QuantizedCodes<N>>},
          {"dequantize", [](RuleContext<N> context) { return dequantize<N>(context, nullptr); }},
          {"fake_quantize",
           [](RuleContext<N> context) {
             return dequantize<N>(context, std::make_shared<QuantizedCodes<N>>(context));
           }},
          {"e8m0", e8m0<N>},
          {"scale_for", make<N, ChosenScales<N>>},
          {"mx_exponent", mx_exponent<N>}};
}

template RuleTable<Ball> quantization_rules();
template RuleTable<MpfrNumber> quantization_rules();

}  // namespace kerncheck::oracle
