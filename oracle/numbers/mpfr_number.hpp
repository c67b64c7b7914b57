#pragma once

#include <cstdint>  // MPFR declares its intmax_t functions only after this.

#include <mpfr.h>

#include "oracle/numbers/number.hpp"

namespace kerncheck::oracle {

/// The slow, precise number type of the oracle: an owning wrapper of an MPFR float, with the
/// operations that oracle/numbers/number.hpp lists. It has the precision that was set when it was
/// made.
class MpfrNumber {
 public:
  static void set_precision(int bits) { mpfr_set_default_prec(bits); }

  MpfrNumber() : MpfrNumber(0.0) {}
  MpfrNumber(double value);  // NOLINT(google-explicit-constructor): rules mix the two.
  MpfrNumber(const MpfrNumber& other);
  MpfrNumber(MpfrNumber&& other) noexcept;
  MpfrNumber& operator=(MpfrNumber other) noexcept;
  ~MpfrNumber();

  [[nodiscard]] mpfr_srcptr get() const { return &value_; }
  mpfr_ptr get() { return &value_; }

 private:
  __mpfr_struct value_{};  // With no limbs once moved from.
};

MpfrNumber operator-(const MpfrNumber& a);
MpfrNumber operator+(const MpfrNumber& a, const MpfrNumber& b);
MpfrNumber operator-(const MpfrNumber& a, const MpfrNumber& b);
MpfrNumber operator*(const MpfrNumber& a, const MpfrNumber& b);
MpfrNumber operator/(const MpfrNumber& a, const MpfrNumber& b);
MpfrNumber abs(const MpfrNumber& a);
MpfrNumber min(const MpfrNumber& a, const MpfrNumber& b);
MpfrNumber max(const MpfrNumber& a, const MpfrNumber& b);
bool less(const MpfrNumber& a, const MpfrNumber& b);
MpfrNumber apply(Function function, const MpfrNumber& x);
double nearest(const MpfrNumber& a);
bool is_exactly(const MpfrNumber& a, double value);
RoundedBounds roundings(const MpfrNumber& a, const FloatFormat& format);
MpfrNumber floor(const MpfrNumber& a);
DotProduct<MpfrNumber> dot(const PackedNumbers<MpfrNumber>& a, const PackedNumbers<MpfrNumber>& b,
                           size_t count);

inline MpfrNumber rounded(const MpfrNumber& a, const FloatFormat& format) {
  return roundings(a, format).low;
}
inline MpfrNumber known_exact(MpfrNumber a) { return a; }

}  // namespace kerncheck::oracle
