#include "oracle/numbers/mpfr_number.hpp"

#include <array>
#include <utility>

namespace kerncheck::oracle {
namespace {

template <class Operation, class... Args>
MpfrNumber compute(Operation operation, const Args&... args) {
  MpfrNumber result;
  operation(result.get(), args.get()..., MPFR_RNDN);
  return result;
}

}  // namespace

MpfrNumber::MpfrNumber(double value) {
  mpfr_init(&value_);
  if (value == 0) {
    mpfr_set_zero(&value_, 1);
  } else {
    mpfr_set_d(&value_, value, MPFR_RNDN);
  }
}

MpfrNumber::MpfrNumber(const MpfrNumber& other) : MpfrNumber() {
  mpfr_set(&value_, other.get(), MPFR_RNDN);
}

MpfrNumber::MpfrNumber(MpfrNumber&& other) noexcept : value_(std::exchange(other.value_, {})) {}

MpfrNumber& MpfrNumber::operator=(MpfrNumber other) noexcept {
  std::swap(value_, other.value_);
  return *this;
}

MpfrNumber::~MpfrNumber() {
  if (value_._mpfr_d != nullptr) mpfr_clear(&value_);
}

MpfrNumber operator-(const MpfrNumber& a) { return compute(mpfr_neg, a); }
MpfrNumber operator+(const MpfrNumber& a, const MpfrNumber& b) { return compute(mpfr_add, a, b); }
MpfrNumber operator-(const MpfrNumber& a, const MpfrNumber& b) { return compute(mpfr_sub, a, b); }
MpfrNumber operator*(const MpfrNumber& a, const MpfrNumber& b) { return compute(mpfr_mul, a, b); }
MpfrNumber operator/(const MpfrNumber& a, const MpfrNumber& b) { return compute(mpfr_div, a, b); }
MpfrNumber abs(const MpfrNumber& a) { return compute(mpfr_abs, a); }
MpfrNumber min(const MpfrNumber& a, const MpfrNumber& b) { return less(b, a) ? b : a; }
MpfrNumber max(const MpfrNumber& a, const MpfrNumber& b) { return less(a, b) ? b : a; }
bool less(const MpfrNumber& a, const MpfrNumber& b) { return mpfr_less_p(a.get(), b.get()) != 0; }

MpfrNumber apply(Function function, const MpfrNumber& x) {
  constexpr std::array kFunctions{mpfr_exp, mpfr_expm1, mpfr_log, mpfr_log1p, mpfr_sin,
                                  mpfr_cos, mpfr_tanh,  mpfr_erf, mpfr_sqrt,  mpfr_erfc};
  return compute(kFunctions[static_cast<size_t>(function)], x);
}

double nearest(const MpfrNumber& a) { return mpfr_get_d(a.get(), MPFR_RNDN); }

bool is_exactly(const MpfrNumber& a, double value) {
  return !std::isnan(value) && mpfr_nan_p(a.get()) == 0 && mpfr_cmp_d(a.get(), value) == 0;
}

RoundedBounds roundings(const MpfrNumber& a, const FloatFormat& format) {
  double result = nearest(a);
  if (format != kF64 && std::isfinite(result)) {
    result = round_end(round_to_odd(result, mpfr_cmp_d(a.get(), result)), format);
  }
  return {result, result};
}

MpfrNumber floor(const MpfrNumber& a) { return compute(mpfr_rint_floor, a); }

DotProduct<MpfrNumber> dot(const PackedNumbers<MpfrNumber>& a, const PackedNumbers<MpfrNumber>& b,
                           size_t count) {
  DotProduct<MpfrNumber> result;
  MpfrNumber product;
  for (size_t i = 0; i < count; ++i) {
    mpfr_mul(product.get(), a.items[i].get(), b.items[i].get(), MPFR_RNDN);
    if (mpfr_zero_p(product.get()) != 0) continue;
    ++result.terms;
    mpfr_add(result.sum.get(), result.sum.get(), product.get(), MPFR_RNDN);
    mpfr_abs(product.get(), product.get(), MPFR_RNDN);
    mpfr_add(result.magnitudes.get(), result.magnitudes.get(), product.get(), MPFR_RNDN);
  }
  return result;
}

}  // namespace kerncheck::oracle
