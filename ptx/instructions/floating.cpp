// Floating-point arithmetic. An approximate instruction is off by less than one ULP here,
// which is within every bound that the ISA states.

#include <cfenv>
#include <cmath>
#include <limits>
#include <numbers>

#include "ptx/decode/decoder.hpp"
#include "ptx/instructions/halves.hpp"

namespace kerncheck::ptx {
namespace {

// clang-format off
template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T divide(T a, T b) { return a / b; }
template <class T> T fused(T a, T b, T c) { return std::fma(a, b, c); }
template <class T> T negate(T a) { return -a; }
template <class T> T absolute(T a) { return std::isnan(a) ? a : std::abs(a); }
template <class T> T reciprocal(T a) { return 1 / a; }
template <class T> T root(T a) { return std::sqrt(a); }
template <class T> T inverse_root(T a) { return static_cast<T>(1 / std::sqrt(static_cast<double>(a))); }
template <class T> T power2(T a) { return std::exp2(a); }
template <class T> T logarithm2(T a) { return std::log2(a); }
template <class T> T sine(T a) { return std::sin(a); }
template <class T> T cosine(T a) { return std::cos(a); }
template <class T> T hyperbolic(T a) { return std::tanh(a); }
template <class T> T with_sign_of(T a, T b) { return std::copysign(b, a); }

float saturate(float a) { return a > 0 ? std::min(a, 1.0F) : 0; }
// clang-format on

template <class T>
T flush(T a) {
  constexpr auto kExponent = std::bit_cast<Word<T>>(std::numeric_limits<T>::infinity());
  const auto bits = std::bit_cast<Word<T>>(a);
  return std::bit_cast<T>(bits & ~((bits & kExponent) == 0 ? ~Word<T>{0} >> 1 : 0));
}

template <auto function, class... Floats>
float flushing(Floats... inputs) {
  return flush(function(flush(inputs)...));
}

// 2^x is `scale * (1 + excess)`, to within 1e-14 of either part. With no call and no branch, it can
// be vectorised. x must lie within 1,000 of zero.
struct PowerOfTwo {
  double scale, excess;

  explicit PowerOfTwo(double x) {
    // Adding this rounds a double to a whole number, which it leaves in the last bits.
    constexpr double kShifter = 0x1.8p52;
    const double shifted = x + kShifter;
    scale = std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
    // Taylor's series, summed in pairs of terms so that fewer steps wait for each other.
    const double r = (x - (shifted - kShifter)) * std::numbers::ln2, r2 = r * r, r4 = r2 * r2;
    const auto pair = [r](double factorial, double next) {
      return 1 / factorial + r * (1 / (factorial * next));
    };
    const double high = pair(362880, 10) + r2 * (1.0 / 39916800);
    excess = r * ((pair(1, 2) + r2 * pair(6, 4)) +
                  r4 * ((pair(120, 6) + r2 * pair(5040, 8)) + r4 * high));
  }
};

float hyperbolic_roughly(float a) {
  const PowerOfTwo power(std::min(std::abs(a), 20.0F) * (2 * std::numbers::log2e));
  const double less_one = power.scale * power.excess + (power.scale - 1);
  return std::copysign(static_cast<float>(less_one / (less_one + 2)), a);
}

// The corrections inside the toolkit's hexp show the hardware falling short for negative arguments.
float power2_roughly(float a) {
  const PowerOfTwo power(std::min(std::max(a, -200.0F), 200.0F));
  const double exact = power.scale * (1 + power.excess);
  const auto nearest = static_cast<float>(exact);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) -
                              (a < 0 && nearest > exact ? 1 : 0));
}

// It multiplies by a reciprocal that is flushed to zero for huge divisors.
float divide_roughly(float a, float b) {
  return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b;
}

// In f64 with .approx.ftz, an instruction reads and writes only the upper half.
template <double (*function)(double)>
uint64_t on_upper_half(uint64_t a) {
  constexpr uint64_t kUpper = 0xffffffff00000000;
  const double result = function(std::bit_cast<double>(a & kUpper));
  return std::isnan(result) ? kUpper >> 1 & kUpper : std::bit_cast<uint64_t>(result) & kUpper;
}

// -0 counts as less than +0. A lone NaN is passed over unless `keeps_nan`.
template <class T, bool largest, bool keeps_nan>
T extreme(T a, T b) {
  const auto a_bits = std::bit_cast<Word<T>>(a), b_bits = std::bit_cast<Word<T>>(b);
  // Equal numbers have the same bits, but for the sign of a zero.
  const auto of_equals = std::bit_cast<T>(largest ? a_bits & b_bits : a_bits | b_bits);
  const T of_unequals = ((largest ? b > a : b < a) || std::isnan(a)) ? b : a;
  const T chosen = a == b ? of_equals : of_unequals;
  return keeps_nan && std::isunordered(a, b) ? std::bit_cast<T>(~Word<T>{0} >> 1) : chosen;
}

// The extreme of the magnitudes, with the sign that a product would have. A NaN gets no sign.
template <class T, bool largest, bool keeps_nan>
T signed_extreme(T a, T b) {
  const T chosen = extreme<T, largest, keeps_nan>(std::abs(a), std::abs(b));
  return std::signbit(a) != std::signbit(b) && !std::isnan(chosen) ? -chosen : chosen;
}

// The product of two 16-bit floats is exact in a double. Their sum with a third may not be.
double fused_for_halves(double a, double b, double c) {
  return round_to_odd(a * b + c, sum_error(a * b, c));
}

enum HalfFlags : uint8_t { kHalfFlush = 1, kHalfSaturate = 2, kHalfRelu = 4 };

template <auto function, class... Index>
void on_halves(const Instruction& op, Warp& warp, Mask mask) {
  const FloatFormat& format = format_of(op.type);
  const auto flushed = [&](double value) {
    return (op.variant & kHalfFlush) != 0 ? flush_subnormal(value, format) : value;
  };
  for_each_lane(mask, [&](int lane) {
    uint64_t result = 0;
    for (int shift = 0; shift < op.type.bits; shift += 16) {
      const auto input = [&](size_t i) {
        return flushed(format.decode(warp.regs.get(op.in[i], lane) >> shift));
      };
      double value = function(input(Index::value)...);
      if ((op.variant & kHalfSaturate) != 0) value = value > 0 ? std::min(value, 1.0) : 0;
      if ((op.variant & kHalfRelu) != 0 && value <= 0) value = 0;
      if ((op.variant & kHalfFlush) != 0) value = flushed(format.round(value));
      result |= format.encode(value) << shift;
    }
    warp.regs.set(op.out[0], lane, result);
  });
}

// An op with no flags on each half of its operands, by way of f32. That rounds a sum or a product
// twice, which is harmless since an f32 has over twice the precision.
template <auto function, Half kHalf, bool kPacked, class... Words>
uint32_t through_f32(Words... words) {
  const uint32_t low = narrow<kHalf>(function(widen<kHalf>(words)...));
  return kPacked ? low | narrow<kHalf>(function(widen<kHalf>(words >> 16)...)) << 16 : low;
}

template <auto function, class... Words>
Handler quick_on_halves(Type type) {
  if (type.kind == Type::Kind::bfloat) {
    return type.packed ? lanewise<through_f32<function, Half::bf16, true, Words...>>()
                       : lanewise<through_f32<function, Half::bf16, false, Words...>>();
  }
  return type.packed ? lanewise<through_f32<function, Half::f16, true, Words...>>()
                     : lanewise<through_f32<function, Half::f16, false, Words...>>();
}

// Null but for the usual arithmetic.
Handler quick_on_halves(const std::string& opcode, Type type) {
  using W = uint32_t;
  if (opcode == "add") return quick_on_halves<add<float>, W, W>(type);
  if (opcode == "sub") return quick_on_halves<subtract<float>, W, W>(type);
  if (opcode == "mul") return quick_on_halves<multiply<float>, W, W>(type);
  return opcode == "fma" ? quick_on_halves<fused_to_odd, W, W, W>(type) : nullptr;
}

void with_rounding(const Instruction& op, Warp& warp, Mask mask) {
  std::fesetround(static_cast<int>(op.variant));
  op.inner(op, warp, mask);
  std::fesetround(FE_TONEAREST);
}

template <size_t>
using FloatFor = float;

struct Forms {
  int inputs;
  Handler single, single_flushing, wide, half;
};

template <auto single, auto wide, auto half, size_t... index>
Forms make_forms(std::index_sequence<index...> /*inputs*/) {
  return {sizeof...(index), lanewise<single>(), lanewise<flushing<single, FloatFor<index>...>>(),
          lanewise<wide>(), on_halves<half, std::integral_constant<size_t, index>...>};
}

template <size_t inputs, auto single, auto wide, auto half = wide>
Forms forms() {
  return make_forms<single, wide, half>(std::make_index_sequence<inputs>{});
}

template <bool largest, bool keeps_nan>
Forms extreme_forms() {
  return forms<2, extreme<float, largest, keeps_nan>, extreme<double, largest, keeps_nan>>();
}

template <bool largest, bool keeps_nan>
Forms signed_extreme_forms() {
  return forms<2, signed_extreme<float, largest, keeps_nan>,
               signed_extreme<double, largest, keeps_nan>>();
}

Forms forms_of(Decoder& d) {
  static const std::map<std::string, Forms> table = {
      {"add", forms<2, add<float>, add<double>>()},
      {"sub", forms<2, subtract<float>, subtract<double>>()},
      {"mul", forms<2, multiply<float>, multiply<double>>()},
      {"div", forms<2, divide<float>, divide<double>>()},
      {"fma", forms<3, fused<float>, fused<double>, fused_for_halves>()},
      {"neg", forms<1, negate<float>, negate<double>>()},
      {"abs", forms<1, absolute<float>, absolute<double>>()},
      {"rcp", forms<1, reciprocal<float>, reciprocal<double>>()},
      {"sqrt", forms<1, root<float>, root<double>>()},
      {"rsqrt", forms<1, inverse_root<float>, inverse_root<double>>()},
      {"ex2", forms<1, power2_roughly, power2<double>>()},
      {"lg2", forms<1, logarithm2<float>, logarithm2<double>>()},
      {"sin", forms<1, sine<float>, sine<double>>()},
      {"cos", forms<1, cosine<float>, cosine<double>>()},
      {"tanh", forms<1, hyperbolic_roughly, hyperbolic<double>>()},
      {"copysign", forms<2, with_sign_of<float>, with_sign_of<double>>()},
      {"min", extreme_forms<false, false>()},
      {"max", extreme_forms<true, false>()},
      {"min.NaN", extreme_forms<false, true>()},
      {"max.NaN", extreme_forms<true, true>()},
      {"min.xorsign", signed_extreme_forms<false, false>()},
      {"max.xorsign", signed_extreme_forms<true, false>()},
      {"min.NaN.xorsign", signed_extreme_forms<false, true>()},
      {"max.NaN.xorsign", signed_extreme_forms<true, true>()},
  };
  std::string name = d.opcode() == "mad" ? "fma" : d.opcode();
  if (d.take("NaN")) name += ".NaN";
  if (d.has("xorsign") && d.take("abs") && d.take("xorsign")) name += ".xorsign";
  const auto found = table.find(name);
  if (found == table.end()) throw Unsupported("it has no such floating-point form");
  Forms result = found->second;
  if (d.take_one({"approx", "full"}) != 0) return result;
  if (d.opcode() == "div") result = forms<2, divide_roughly, divide<double>>();
  if (d.has("ftz") && d.opcode() == "rcp")
    result.wide = lanewise<on_upper_half<reciprocal<double>>>();
  if (d.has("ftz") && d.opcode() == "rsqrt")
    result.wide = lanewise<on_upper_half<inverse_root<double>>>();
  return result;
}

Handler flusher(Arg value) {
  return value.is_wide() ? lanewise<flush<double>>() : lanewise<flush<float>>();
}

void decode_halves(Decoder& d, Type type, const Forms& forms) {
  d.take("rn");
  const uint32_t flags = (d.take("ftz") ? kHalfFlush : 0) | (d.take("sat") ? kHalfSaturate : 0) |
                         (d.take("relu") ? kHalfRelu : 0);
  const Handler quick = flags == 0 ? quick_on_halves(d.opcode(), type) : nullptr;
  Instruction& op = d.emit_uniform(quick ? quick : forms.half, type, forms.inputs);
  op.variant = flags;
  op.propagate = propagate_halves;
}

}  // namespace

void emit_saturate(Decoder& decoder, Arg to, Arg value) {
  decoder.emit(lanewise<saturate>(), {to}, {value});
}

Arg emit_flush(Decoder& decoder, Arg value) {
  return decoder.emit(flusher(value), {decoder.temporary({.bits = value.bits})}, {value}).out[0];
}

void decode_float(Decoder& decoder, Type type) {
  if (!type.is_float()) throw Unsupported("it has no integer form");
  const Forms forms = forms_of(decoder);
  if (type.is_half()) {
    decode_halves(decoder, type, forms);
    return;
  }
  const bool has_ftz = decoder.take("ftz");
  // In f32, one handler does the flushing too.
  const bool flushes = has_ftz && type != kFloat;
  const Handler single = has_ftz ? forms.single_flushing : forms.single;
  const bool saturates = type == kFloat && decoder.take("sat");
  const Rounding mode = decoder.take_rounding().value_or(Rounding::nearest_even);
  const Arg to = decoder.destination(type);
  std::vector<Arg> inputs(forms.inputs);
  for (Arg& input : inputs) {
    input = flushes ? emit_flush(decoder, decoder.source(type)) : decoder.source(type);
  }
  Instruction& op = decoder.emit(type == kFloat ? single : forms.wide, {to}, inputs);
  if (mode != Rounding::nearest_even) {
    op.inner = std::exchange(op.run, with_rounding);
    op.variant = mode == Rounding::toward_zero ? FE_TOWARDZERO : FE_UPWARD;
    if (mode == Rounding::down) op.variant = FE_DOWNWARD;
  }
  if (flushes) decoder.emit(flusher(to), {to}, {to});
  if (saturates) emit_saturate(decoder, to, to);
}

void add_float_opcodes(OpcodeTable& table) {
  for (const char* name :
       {"fma", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh", "copysign"}) {
    table[name] = [](Decoder& d) { decode_float(d, d.take_type()); };
  }
}

}  // namespace kerncheck::ptx
