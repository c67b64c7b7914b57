#include "oracle/big.hpp"

#include <array>
#include <utility>

namespace kerncheck::oracle {
namespace {

template <class Operation, class... Args>
Big compute(Operation operation, const Args&... args) {
  Big result;
  operation(result.get(), args.get()..., MPFR_RNDN);
  return result;
}

}  // namespace

Big::Big(double value) {
  mpfr_init(&value_);
  if (value == 0) {
    mpfr_set_zero(&value_, 1);
  } else {
    mpfr_set_d(&value_, value, MPFR_RNDN);
  }
}

Big::Big(const Big& other) : Big() { mpfr_set(&value_, other.get(), MPFR_RNDN); }

Big::Big(Big&& other) noexcept : value_(std::exchange(other.value_, {})) {}

Big& Big::operator=(Big other) noexcept {
  std::swap(value_, other.value_);
  return *this;
}

Big::~Big() {
  if (value_._mpfr_d != nullptr) mpfr_clear(&value_);
}

Big operator-(const Big& a) { return compute(mpfr_neg, a); }
Big operator+(const Big& a, const Big& b) { return compute(mpfr_add, a, b); }
Big operator-(const Big& a, const Big& b) { return compute(mpfr_sub, a, b); }
Big operator*(const Big& a, const Big& b) { return compute(mpfr_mul, a, b); }
Big operator/(const Big& a, const Big& b) { return compute(mpfr_div, a, b); }
Big abs(const Big& a) { return compute(mpfr_abs, a); }
Big min(const Big& a, const Big& b) { return less(b, a) ? b : a; }
Big max(const Big& a, const Big& b) { return less(a, b) ? b : a; }
bool less(const Big& a, const Big& b) { return mpfr_less_p(a.get(), b.get()) != 0; }

Big apply(Function function, const Big& x) {
  constexpr std::array kFunctions{mpfr_exp, mpfr_expm1, mpfr_log, mpfr_log1p, mpfr_sin,
                                  mpfr_cos, mpfr_tanh,  mpfr_erf, mpfr_sqrt,  mpfr_erfc};
  return compute(kFunctions[static_cast<size_t>(function)], x);
}

double nearest(const Big& a) { return mpfr_get_d(a.get(), MPFR_RNDN); }

bool is_exactly(const Big& a, double value) {
  return !std::isnan(value) && mpfr_nan_p(a.get()) == 0 && mpfr_cmp_d(a.get(), value) == 0;
}

Span roundings(const Big& a, const FloatFormat& format) {
  double result = nearest(a);
  if (format != kF64 && std::isfinite(result)) {
    result = round_end(round_to_odd(result, mpfr_cmp_d(a.get(), result)), format);
  }
  return {result, result};
}

Big floor(const Big& a) { return compute(mpfr_rint_floor, a); }

Dot<Big> dot(const Packed<Big>& a, const Packed<Big>& b, size_t count) {
  Dot<Big> result;
  Big product;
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
