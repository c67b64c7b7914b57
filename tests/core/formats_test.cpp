#include <bit>
#include <cmath>

#include "core/numeric/dtype.hpp"
#include "core/util/error.hpp"
#include "oracle/numbers/mpfr_number.hpp"
#include "tests/support/property.hpp"

namespace kerncheck {
namespace {

using oracle::MpfrNumber;

const std::array kFormats{kF64, kF32, kTf32, kF16, kBf16, kF8E4M3, kF8E5M2, kF4E2M1};

// MPFR's own emulation of a format: its precision and subnormals, with no upper limit.
double round_by_mpfr(const MpfrNumber& value, const FloatFormat& format, mpfr_rnd_t mode) {
  mpfr_t result;
  mpfr_init2(result, format.mantissa_bits + 1);
  const int direction = mpfr_set(result, value.get(), mode);
  const mpfr_exp_t usual = mpfr_get_emin();
  mpfr_set_emin(2 - format.bias() - format.mantissa_bits);
  mpfr_subnormalize(result, mpfr_check_range(result, direction, mode), mode);
  mpfr_set_emin(usual);
  const double rounded = mpfr_get_d(result, mode);
  mpfr_clear(result);
  return rounded;
}

// A value of the format or a tie between two, and often a hair to one side.
double near_a_boundary(const FloatFormat& format) {
  const uint64_t top = format.max_finite_bits();
  const uint64_t bits =
      *rc::gen::oneOf(rc::gen::map(any_word(), [&](uint64_t word) { return word % top; }),
                      rc::gen::element<uint64_t>(0, 1, 2, top - 1));
  const double share = *rc::gen::element(0.0, 0.5, 0.5, 0.25, 0.9);
  double value = format.decode(bits) + share * (format.decode(bits + 1) - format.decode(bits));
  value = std::nextafter(value, *rc::gen::element(0.0, value, HUGE_VAL));
  return *rc::gen::arbitrary<bool>() ? -value : value;
}

TEST(Formats, RoundAsMpfrDoes) {
  MpfrNumber::set_precision(200);
  for (const FloatFormat& format : kFormats) {
    check_property(2000, [&] {
      const double value = near_a_boundary(format);
      for (const auto& [mode, theirs] : {std::pair{Rounding::nearest_even, MPFR_RNDN},
                                         {Rounding::toward_zero, MPFR_RNDZ},
                                         {Rounding::down, MPFR_RNDD},
                                         {Rounding::up, MPFR_RNDU}}) {
        RC_ASSERT(format.round(value, mode) == round_by_mpfr(value, format, theirs));
        RC_ASSERT(std::signbit(format.round(value, mode)) == std::signbit(value));
      }
    });
  }
}

TEST(Formats, TakeAnMpfrNumberInOneRounding) {
  MpfrNumber::set_precision(200);
  for (const FloatFormat& format : kFormats) {
    check_property(1000, [&] {
      const MpfrNumber value =
          MpfrNumber(near_a_boundary(format)) *
          (MpfrNumber(1) + MpfrNumber(*rc::gen::element(0.0, 0x1p-90, -0x1p-90)));
      RC_ASSERT(roundings(value, format).low == round_by_mpfr(value, format, MPFR_RNDN));
    });
  }
}

TEST(Formats, EveryNarrowPatternSurvivesARoundTrip) {
  for (const FloatFormat& format : {kF16, kBf16, kF8E4M3, kF8E5M2, kF4E2M1}) {
    for (uint64_t bits = 0; bits < 2 * format.sign_bit(); ++bits) {
      const double value = format.decode(bits);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(format.round(value))
                                    : format.encode(value) == bits)
          << bits;
    }
  }
}

TEST(Formats, OverflowEachInItsOwnWay) {
  EXPECT_EQ(kF16.round(65519.9), 65504);
  EXPECT_EQ(kF16.round(65520), HUGE_VAL);
  EXPECT_EQ(kF16.round(1e9, Rounding::toward_zero), 65504);
  EXPECT_EQ(kF16.round(-1e9, Rounding::up), -65504);
  EXPECT_EQ(kF16.round(HUGE_VAL, Rounding::toward_zero), HUGE_VAL);
  EXPECT_EQ(kF8E4M3.round(464), 448);
  EXPECT_TRUE(std::isnan(kF8E4M3.round(465)));
  EXPECT_EQ(kF8E5M2.max_finite(), 57344);
  EXPECT_EQ(kF4E2M1.round(100), 6);
}

TEST(Formats, DoNotRoundTwiceOnTheWayToBf16) {
  EXPECT_EQ(kBf16.round(1 + 0x1p-8 + 0x1p-30), 1 + 0x1p-7);
}

TEST(DTypes, IntegersSaturateAndTiesGoToEven) {
  EXPECT_EQ(info(DType::i8).encode(-300), 0x80);
  EXPECT_EQ(info(DType::i4).decode(info(DType::i4).encode(-2.5)), -2);
  EXPECT_EQ(info(DType::u64).encode(1e30), ~uint64_t{0});
  EXPECT_EQ(info(DType::i64).encode(1e30), ~uint64_t{0} >> 1);
}

TEST(DTypes, TakeTheFrameworksSpellings) {
  EXPECT_EQ(parse_dtype("torch.bfloat16"), DType::bf16);
  EXPECT_EQ(parse_dtype("jax.numpy.float8_e4m3fn"), DType::f8e4m3fn);
  EXPECT_EQ(parse_dtype("Half"), DType::f16);
  EXPECT_THROW(parse_dtype("f33"), InputError);
  EXPECT_THROW(parse_dtype(""), InputError);
}

}  // namespace
}  // namespace kerncheck
