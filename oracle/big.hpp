#pragma once

#include <cstdint>  // MPFR declares its intmax_t functions only after this.

#include <mpfr.h>

#include "oracle/number.hpp"

namespace kerncheck::oracle {

/// An MPFR number, at the precision in force when it was made.
class Big {
 public:
  static void set_precision(int bits) { mpfr_set_default_prec(bits); }

  Big() : Big(0.0) {}
  Big(double value);  // NOLINT(google-explicit-constructor): rules mix the two.
  Big(const Big& other);
  Big(Big&& other) noexcept;
  Big& operator=(Big other) noexcept;
  ~Big();

  [[nodiscard]] mpfr_srcptr get() const { return &value_; }
  mpfr_ptr get() { return &value_; }

 private:
  __mpfr_struct value_{};  // With no limbs once moved from.
};

Big operator-(const Big& a);
Big operator+(const Big& a, const Big& b);
Big operator-(const Big& a, const Big& b);
Big operator*(const Big& a, const Big& b);
Big operator/(const Big& a, const Big& b);
Big abs(const Big& a);
Big min(const Big& a, const Big& b);
Big max(const Big& a, const Big& b);
bool less(const Big& a, const Big& b);
Big apply(Function function, const Big& x);
double nearest(const Big& a);
bool is_exactly(const Big& a, double value);
Span roundings(const Big& a, const FloatFormat& format);
Big floor(const Big& a);
Dot<Big> dot(const Packed<Big>& a, const Packed<Big>& b, size_t count);

inline Big rounded(const Big& a, const FloatFormat& format) { return roundings(a, format).low; }
inline Big known_exact(Big a) { return a; }

}  // namespace kerncheck::oracle
