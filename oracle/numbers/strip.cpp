#include "oracle/numbers/strip.hpp"

#include <algorithm>

#include "oracle/numbers/vectors.hpp"

namespace kerncheck::oracle {
namespace {

constexpr int64_t kLanes = Strip::kLanes;

// Vectors, for the loops that carry a value from lane to lane.
using Four [[gnu::vector_size(32), gnu::may_alias]] = double;
using FourBits [[gnu::vector_size(32), gnu::may_alias]] = int64_t;

constexpr std::array<uint64_t, kLanes> kLaneBits = [] {
  std::array<uint64_t, kLanes> bits{};
  for (int64_t i = 0; i < kLanes; ++i) bits[i] = uint64_t{1} << i;
  return bits;
}();

template <class Lane>
[[gnu::always_inline]] inline void set_lanes(Strip& strip, Lane lane) {
#pragma GCC ivdep
#pragma GCC unroll 8
  for (int64_t i = 0; i < kLanes; ++i) strip[i] = lane(i);
}

template <class Lane>
[[gnu::always_inline]] inline Strip strip_of(Lane lane) {
  Strip result{Strip::Unset{}};
  set_lanes(result, lane);
  return result;
}

template <class Lane>
[[gnu::always_inline]] inline LaneMask mask_of(Lane lane) {
  uint64_t bits = 0;
#pragma GCC unroll 8
  for (int64_t i = 0; i < kLanes; ++i) bits |= kLaneBits[i] & (lane(i) ? ~uint64_t{0} : 0);
  return LaneMask::of_bits(bits);
}

KERNCHECK_VECTORISED void fill(Strip& strip, double value) {
  set_lanes(strip, [=](int64_t) { return value; });
}

// Adding -0 changes no value. It keeps the compiler from calling memcpy, which is slower here.
KERNCHECK_VECTORISED void copy(Strip& to, const Strip& from, double minus_zero) {
  set_lanes(to, [&](int64_t i) { return from[i] + minus_zero; });
}

// Within 2^-50 of exp(x), for x from -300 to 300.
[[gnu::always_inline]] inline double quick_exp(double x) {
  constexpr double kWhole = 0x1.8p52, kLn2Head = 0x1.62e42ffp-1, kLn2Tail = -0x1.718432a1b0e26p-35;
  const double shifted = x * 1.4426950408889634 + kWhole, doublings = shifted - kWhole;
  const double r = x - doublings * kLn2Head - doublings * kLn2Tail, r2 = r * r, r4 = r2 * r2;
  // Taylor's series to the twelfth power, in groups that do not wait for each other.
  const double a = 1 + r + r2 * (1. / 2 + r * (1. / 6));
  const double b = 1. / 24 + r * (1. / 120) + r2 * (1. / 720 + r * (1. / 5040));
  const double c = 1. / 40320 + r * (1. / 362880) + r2 * (1. / 3628800 + r * (1. / 39916800));
  return (a + r4 * (b + r4 * (c + r4 * (1. / 479001600)))) *
         std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
}

KERNCHECK_VECTORISED Strip exponential(const Strip& x) {
  Strip result{Strip::Unset{}};
#pragma omp simd
  for (int64_t i = 0; i < kLanes; ++i) result[i] = quick_exp(x[i]);
  return result;
}

KERNCHECK_VECTORISED Strip square_root(const Strip& x) {
  return strip_of([&](int64_t i) { return std::sqrt(x[i]); });
}

// A quarter of the lanes at a time, so that their sums stay in registers. The compiler would keep
// plain arrays in memory.
KERNCHECK_VECTORISED void add_products(const Strip* row, const Strip* columns, int64_t count,
                                       DotProduct<Strip>& result) {
  constexpr int64_t kVectors = kLanes / 16;
  for (int64_t first = 0; first < kLanes; first += 4 * kVectors) {
    Four sums[kVectors]{}, sizes[kVectors]{};  // std::array would drop the attributes.
    for (int64_t k = 0; k < count; ++k) {
      const double factor = row[k >> 6][k & (kLanes - 1)];
#pragma GCC unroll 4
      for (int64_t i = 0; i < kVectors; ++i) {
        const Four product = factor * reinterpret_cast<const Four*>(&columns[k][first])[i];
        sums[i] += product;
        sizes[i] += reinterpret_cast<Four>(reinterpret_cast<FourBits>(product) & INT64_MAX);
      }
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i) {
      reinterpret_cast<Four*>(&result.sum[first])[i] = sums[i];
      reinterpret_cast<Four*>(&result.magnitudes[first])[i] = sizes[i];
    }
  }
}

KERNCHECK_VECTORISED void count_nonzero(Strip& counts, const Strip& values) {
  set_lanes(counts, [&](int64_t i) { return counts[i] + (values[i] == 0 ? 0 : 1); });
}

}  // namespace

Strip::Strip(double every) { fill(*this, every); }
Strip::Strip(const Strip& other) { copy(*this, other, -0.0); }

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment,cert-oop54-cpp): each lane is copied in place.
Strip& Strip::operator=(const Strip& other) {
  copy(*this, other, -0.0);
  return *this;
}

KERNCHECK_VECTORISED Strip operator-(const Strip& a) {
  return strip_of([&](int64_t i) { return -a[i]; });
}
KERNCHECK_VECTORISED Strip operator+(const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) { return a[i] + b[i]; });
}
KERNCHECK_VECTORISED Strip operator+(const Strip& a, double b) {
  return strip_of([&](int64_t i) { return a[i] + b; });
}
KERNCHECK_VECTORISED Strip operator-(const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) { return a[i] - b[i]; });
}
KERNCHECK_VECTORISED Strip operator*(const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) { return a[i] * b[i]; });
}
KERNCHECK_VECTORISED Strip operator*(const Strip& a, double b) {
  return strip_of([&](int64_t i) { return a[i] * b; });
}
KERNCHECK_VECTORISED Strip operator/(const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) { return a[i] / b[i]; });
}
KERNCHECK_VECTORISED Strip abs(const Strip& a) {
  return strip_of([&](int64_t i) { return std::abs(a[i]); });
}
KERNCHECK_VECTORISED Strip min(const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) { return std::isnan(b[i]) ? b[i] : lesser(a[i], b[i]); });
}
KERNCHECK_VECTORISED Strip min(const Strip& a, double b) {
  return strip_of([&](int64_t i) { return lesser(a[i], b); });
}
KERNCHECK_VECTORISED Strip max(const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) { return std::isnan(b[i]) ? b[i] : greater(a[i], b[i]); });
}
KERNCHECK_VECTORISED Strip max(const Strip& a, double b) {
  return strip_of([&](int64_t i) { return greater(a[i], b); });
}
KERNCHECK_VECTORISED Strip stretched(const Strip& a, double by) {
  return strip_of([&](int64_t i) { return a[i] + std::abs(a[i]) * by; });
}
KERNCHECK_VECTORISED LaneMask less(const Strip& a, const Strip& b) {
  return mask_of([&](int64_t i) { return a[i] < b[i]; });
}
KERNCHECK_VECTORISED LaneMask less(const Strip& a, double b) {
  return mask_of([&](int64_t i) { return a[i] < b; });
}
KERNCHECK_VECTORISED LaneMask less(double a, const Strip& b) {
  return mask_of([&](int64_t i) { return a < b[i]; });
}
KERNCHECK_VECTORISED LaneMask is_exactly(const Strip& a, const Strip& b) {
  return mask_of([&](int64_t i) { return a[i] == b[i]; });
}
KERNCHECK_VECTORISED LaneMask is_exactly(const Strip& a, double b) {
  return mask_of([&](int64_t i) { return a[i] == b; });
}
KERNCHECK_VECTORISED Strip select(LaneMask mask, const Strip& a, const Strip& b) {
  return strip_of([&](int64_t i) {
    const double if_set = a[i], if_clear = b[i];
    return (mask.bits & kLaneBits[i]) != 0 ? if_set : if_clear;
  });
}
KERNCHECK_VECTORISED Strip binade(const Strip& a) {
  return strip_of([&](int64_t i) { return binade(a[i]); });
}
KERNCHECK_VECTORISED Strip lowest_bit(const Strip& a) {
  return strip_of([&](int64_t i) { return lowest_bit(a[i]); });
}

KERNCHECK_VECTORISED Strip rounded(const Strip& a, const FloatFormat& format) {
  if (format == kF64) return a;
  const double least = format.min_normal(), most = format.max_finite();
  const double factor = 0x1.8p52 * format.ulp(1);
  return strip_of([&](int64_t i) {
    // Adding this much leaves no bit below the format's last.
    const double offset = greater(binade(a[i]), least) * factor;
    const double result = a[i] + offset - offset;
    return std::abs(result) <= most ? result : NAN;
  });
}

KERNCHECK_VECTORISED bool are_within(const Strip& a, const Strip& b, double least, double most) {
  FourBits strays{};
  for (const Strip* strip : {&a, &b}) {
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; i += 4) {
      const auto size =
          reinterpret_cast<Four>(*reinterpret_cast<const FourBits*>(&(*strip)[i]) & INT64_MAX);
      strays |= ((size < least) & (size > 0)) | (size > most);
    }
  }
  return (strays[0] | strays[1] | strays[2] | strays[3]) == 0;
}

Strip apply(Function function, const Strip& x) {
  if (function == Function::exp) return exponential(x);
  if (function == Function::sqrt) return square_root(x);
  Strip result{Strip::Unset{}};
  for (int64_t i = 0; i < kLanes; ++i)
    result[i] = i > 0 && x[i] == x[i - 1] ? result[i - 1] : apply_plainly(function, x[i]);
  return result;
}

KERNCHECK_VECTORISED Strip sum_across(const Strip& a) {
  std::array<double, 8> sums{};
  for (int64_t i = 0; i < kLanes; ++i) sums[i % 8] += a[i];
  return sums[0] + sums[1] + (sums[2] + sums[3]) + (sums[4] + sums[5] + (sums[6] + sums[7]));
}

KERNCHECK_VECTORISED Strip max_across(const Strip& a) {
  if (!everywhere(is_exactly(a, a))) return NAN;
  Four most = *reinterpret_cast<const Four*>(&a[0]);
  for (int64_t i = 4; i < kLanes; i += 4) {
    const Four next = *reinterpret_cast<const Four*>(&a[i]);
    most = next > most ? next : most;
  }
  return greater(greater(most[0], most[1]), greater(most[2], most[3]));
}

DotProduct<Strip> dot(const PackedNumbers<Strip>& a, const PackedNumbers<Strip>& b, size_t count) {
  const auto length = static_cast<int64_t>(count);
  DotProduct<Strip> result{.terms = a.has_zeros || b.has_zeros ? 0.0 : static_cast<double>(count)};
  add_products(a.items.data(), b.items.data(), length, result);
  if (b.has_zeros) {
    for (int64_t k = 0; k < length; ++k) {
      if (a.items[k / kLanes][k % kLanes] != 0) count_nonzero(result.terms, b.items[k]);
    }
  } else if (a.has_zeros) {
    for (const Strip& item : a.items) count_nonzero(result.terms, item);
    result.terms = sum_across(result.terms);
  }
  return result;
}

}  // namespace kerncheck::oracle
