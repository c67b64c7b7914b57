// Floating-point arithmetic. An approximate instruction is off by less than one ULP here,
// which is within every bound that the ISA states.

#include <cfenv>
#include <cmath>
#include <limits>

#include "ptx/decoder.hpp"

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
template <class T> T flush(T a) { return std::abs(a) < std::numeric_limits<T>::min() ? std::copysign(T{0}, a) : a; }
float saturate(float a) { return a > 0 ? std::min(a, 1.0F) : 0; }
// clang-format on

// The corrections inside the toolkit's hexp show the hardware falling short for negative arguments.
float power2_roughly(float a) {
  return static_cast<float>(kF32.round(std::exp2(static_cast<double>(a)),
                                       a < 0 ? Rounding::down : Rounding::nearest_even));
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
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  const T chosen = a_is_less != largest ? a : b;
  if (keeps_nan && std::isunordered(a, b)) return std::bit_cast<T>(~Word<T>{0} >> 1);
  if (std::isnan(a)) return b;
  if (std::isnan(b)) return a;
  return chosen;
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

void with_rounding(const Instruction& op, Warp& warp, Mask mask) {
  std::fesetround(static_cast<int>(op.variant));
  op.inner(op, warp, mask);
  std::fesetround(FE_TONEAREST);
}

struct Forms {
  int inputs;
  Handler single, wide, half;
};

template <auto single, auto wide, auto half, size_t... index>
Forms make_forms(std::index_sequence<index...> /*inputs*/) {
  return {sizeof...(index), lanewise<single>(), lanewise<wide>(),
          on_halves<half, std::integral_constant<size_t, index>...>};
}

template <size_t inputs, auto single, auto wide, auto half = wide>
Forms forms() {
  return make_forms<single, wide, half>(std::make_index_sequence<inputs>{});
}

template <bool largest, bool keeps_nan>
Forms extreme_forms() {
  return forms<2, extreme<float, largest, keeps_nan>, extreme<double, largest, keeps_nan>>();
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
      {"tanh", forms<1, hyperbolic<float>, hyperbolic<double>>()},
      {"copysign", forms<2, with_sign_of<float>, with_sign_of<double>>()},
      {"min", extreme_forms<false, false>()},
      {"max", extreme_forms<true, false>()},
      {"min.NaN", extreme_forms<false, true>()},
      {"max.NaN", extreme_forms<true, true>()},
  };
  const auto found =
      table.find((d.opcode() == "mad" ? "fma" : d.opcode()) + (d.take("NaN") ? ".NaN" : ""));
  if (found == table.end()) throw Unsupported("it has no such floating-point form");
  Forms result = found->second;
  if (d.take_one({"approx", "full"}) != 0) return result;
  if (d.opcode() == "div") result.single = lanewise<divide_roughly>();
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
  Instruction& op = d.emit_uniform(forms.half, type, forms.inputs);
  op.variant = flags;
  op.spread = spread_halves;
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
  const bool flushes = decoder.take("ftz");
  const bool saturates = type == kFloat && decoder.take("sat");
  const Rounding mode = decoder.take_rounding().value_or(Rounding::nearest_even);
  const Arg to = decoder.destination(type);
  std::vector<Arg> inputs(forms.inputs);
  for (Arg& input : inputs) {
    input = flushes ? emit_flush(decoder, decoder.source(type)) : decoder.source(type);
  }
  Instruction& op = decoder.emit(type == kFloat ? forms.single : forms.wide, {to}, inputs);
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
