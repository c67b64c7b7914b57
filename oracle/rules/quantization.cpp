// Quantizers, and the scales that they may choose.

#include "core/ops/quantization.hpp"

#include <tuple>

#include "oracle/quantizer.hpp"
#include "oracle/route.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// An element with its scale and zero point.
template <class N>
struct Scaled {
  Input<N> values, scales, zeros;
  Granularity scale_of, zero_of;

  explicit Scaled(Use<N> use)
      : values(use.whole(0)),
        scales(use.whole(1)),
        zeros(use.whole(2)),
        scale_of(use.shape(0), use.shape(1), use.attributes()),
        zero_of(use.shape(0), use.shape(2), use.attributes()) {}

  [[nodiscard]] Range<N> scale(int64_t i) const { return scales.range(scale_of.at(i)); }
  [[nodiscard]] Range<N> zero(int64_t i) const { return zeros.range(zero_of.at(i)); }
};

template <class N>
class Codes : public Values<N> {
 public:
  explicit Codes(Use<N> use)
      : returned_(as_returned(use, 1)),
        x_(use),
        quantizer_{code_type(use.problem(), use.number), use.rules(),
                   use.template word<Ties>("ties"),      use.attributes().flag("narrow"),
                   use.attributes().flag("offset"),      returned_ || reads_an_output(use)} {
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

  static bool reads_an_output(Use<N> use) {
    const Graph& graph = use.problem().graph;
    return std::ranges::any_of(graph.behind(use.node().inputs[1]),
                               [&](size_t node) { return !graph.nodes[node].stored_in.empty(); });
  }

  Made<N> returned_;
  Scaled<N> x_;
  Quantizer<N> quantizer_;
  std::vector<int64_t> open_;
};

// As (q - z) * s, or as q * s - z * s, which may cancel.
template <class N>
Made<N> dequantize(Use<N> use, const std::shared_ptr<Values<N>>& codes) {
  Scaled<N> x(use);
  if (codes) x.values = {*codes, {}, {}};
  return use.each([use, x, codes](int64_t i) {
    const Arithmetic& rules = use.rules();
    const Range<N> zero = x.zero(i);
    const Product<N> scale = x.scales.product(x.scale_of.at(i));
    Product<N> result =
        Product<N>::of(Elementwise<N>::plus(x.values.range(i), zero.negated(), rules))
            .times(scale, rules);
    if (rules.reorders && result.value.regular)
      result.value =
          result.value.widened(zero.largest() * scale.value.largest() * N(4 * rules.unit));
    return result;
  });
}

template <class N>
Made<N> e8m0(Use<N> use) {
  return use.each([use, x = use.input(0)](int64_t i) {
    const Range<N> byte = x.range(i);
    if (!byte.regular || nearest(byte.low) < 0 || nearest(byte.high) > 254)
      return Range<N>::anything();
    const auto power = [](const N& end) {
      return std::ldexp(1.0, static_cast<int>(nearest(end)) - 127);
    };
    return limited(Range<N>::between(power(byte.low), power(byte.high)), use.rules());
  });
}

// What one block reaches below and above zero.
template <class N>
struct Reach {
  Range<N> below = Range<N>::of(0), above = Range<N>::of(0);

  Reach(Use<N> use, int64_t position) {
    const Rows rows = use.rows();
    const int64_t block = use.attributes().integer("block", std::max<int64_t>(rows.length, 1));
    const Rows blocks = rows.with_length(std::max<int64_t>((rows.length + block - 1) / block, 1));
    const int64_t first = blocks.place_of(position) * block;
    for (int64_t i = first; i < std::min(first + block, rows.length); ++i) {
      const Range<N> value = use.values(0).range(rows.at(blocks.row_of(position), i));
      below =
          value.regular ? Elementwise<N>::maximum(below, value.negated()) : Range<N>::anything();
      above = Elementwise<N>::maximum(above, value);
    }
  }

  [[nodiscard]] Range<N> magnitude() const { return Elementwise<N>::maximum(below, above); }
};

// A scale must be finite, bring its block within half a step of the codes, and waste none of them.
template <class N>
class Scales : public Values<N> {
 public:
  explicit Scales(Use<N> use) : use_(use), stored_(stored_type(use.problem(), use.number)) {}

  Range<N> range(int64_t i) override {
    const Arithmetic& rules = use_.rules();
    const Attributes& given = use_.attributes();
    const DTypeInfo& codes = *given.dtype("to");
    const Reach<N> reach(use_, i);
    const bool affine = given.flag("affine");
    const Range<N> span =
        affine ? Elementwise<N>::plus(reach.below, reach.above, rules) : reach.magnitude();
    if (!span.regular) return Range<N>::anything();
    const double steps = codes.highest() - (affine ? codes.lowest() : 0);
    const Range<N> tight =
        Range<N>::between(span.low / N(steps + (codes.format || affine ? 0 : 0.5)),
                          span.high / N(steps))
            .widened_relatively(6 * rules.unit);
    const FloatFormat& format = stored_ && stored_->format ? *stored_->format : kF32;
    // Where there is next to nothing to cover, quantizers put in all sorts of constants.
    if (less(tight.low, N(std::max(format.min_normal(), 4 * rules.tiny)))) {
      return Range<N>::between(limited(tight, rules).low, format.max_finite());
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
  Use<N> use_;
  const DTypeInfo* stored_;
};

// The MX specification rounds the block's largest magnitude down to a power of two, and so may
// saturate it. Libraries also round it up, or to nearest.
template <class N>
Made<N> mx_exponent(Use<N> use) {
  enum class Rule : uint8_t { any, floor, ceil };
  const auto exponent = [use](int64_t i) {
    const Range<N> most = Reach<N>(use, i).magnitude();
    if (!most.regular) return Range<N>::anything();
    const Rule rule = use.template word<Rule>("rule");
    const double top = use.attributes().dtype("to")->highest();
    const double unit = std::exp2(std::logb(top));
    const auto below = [](double value) { return std::logb(value) + 127; };
    const auto above = [&](double value) { return below(std::nextafter(value, 0.0)) + 1; };
    const double low = rule == Rule::ceil
                           ? above(nearest(most.low) / top * (1 - 2 * use.rules().unit))
                           : below(nearest(most.low) / unit);
    // Such a block rounds to zeros under any scale, and libraries give it one of at most 1.
    if (low < 1) return Range<N>::between(0, 127);
    const double high = rule == Rule::floor
                            ? below(nearest(most.high) / unit)
                            : above(nearest(most.high) / (rule == Rule::ceil ? top : unit));
    return Range<N>::between(std::min(low, 254.0), std::min(high, 254.0));
  };
  return use.each(exponent, 1);
}

template <class N, class Kind>
Made<N> make(Use<N> use) {
  return std::make_unique<Kind>(use);
}

}  // namespace

template <class N>
Rules<N> quantization_rules() {
  return {{"quantize", make<N, Codes<N>>},
          {"dequantize", [](Use<N> use) { return dequantize<N>(use, nullptr); }},
          {"fake_quantize",
           [](Use<N> use) { return dequantize<N>(use, std::make_shared<Codes<N>>(use)); }},
          {"e8m0", e8m0<N>},
          {"scale_for", make<N, Scales<N>>},
          {"mx_exponent", mx_exponent<N>}};
}

template Rules<Ball> quantization_rules();
template Rules<Big> quantization_rules();

}  // namespace kerncheck::oracle
