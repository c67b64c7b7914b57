#include "oracle/sketches/sieve.hpp"

#include <algorithm>

namespace kerncheck::oracle {
namespace {

struct Sifted {
  double open = 0, discerning = 0, pinned = 0;
};

// Turns the strip's ends into those of what may be accepted, or NaN unless the element surely is.
template <bool kIsNarrow>
[[gnu::always_inline]] inline Sifted sift_as(Strip& strip, const double* got,
                                             const FloatFormat& format, double tiny,
                                             bool rounds_once) {
  const double min_normal = format.min_normal(), highest = format.max_finite();
  const double magic = 0x1.8p52 * format.ulp(1);
  // Adding this much leaves no bit below the format's last. A cast would keep the loop scalar.
  const auto rounded = [](double value, double least, double factor)
                           __attribute__((always_inline)) {
                             const double offset = greater(binade(value), least) * factor;
                             return value + offset - offset;
                           };
  // A high end is the negative of a low one. This never falls as the end rises.
  const auto lowest = [=](double end) __attribute__((always_inline)) {
    end = end < tiny ? lesser(end, 0) : end;
    if constexpr (kIsNarrow)
      end = rounds_once ? lesser(end, rounded(end, 0x1p-126, 0x1.8p29)) : end;
    return rounded(end, min_normal, magic);
  };
  double *low = strip.low.data(), *high = strip.high.data();
  const double* doubt = strip.doubt.data();
  const int64_t size = strip.size;
  double open = 0, discerning = 0, pinned = 0;
#pragma omp simd reduction(+ : open, discerning, pinned)
  for (int64_t i = 0; i < size; ++i) {
    const double from = lowest(low[i] - doubt[i]), to = -lowest(-high[i] - doubt[i]);
    const bool holds = (lowest(low[i] + doubt[i]) <= got[i]) &
                       (lowest(doubt[i] - high[i]) <= -got[i]) & (from > -highest) & (to < highest);
    low[i] = holds ? from : NAN;
    high[i] = to;
    open += holds ? 0 : 1;
    discerning += (from > 0) | (to < 0) ? 1 : 0;
    pinned += from == to ? 1 : 0;
  }
  return {open, discerning, pinned};
}

KERNCHECK_VECTORISED Sifted sift(Strip& strip, const double* got, const FloatFormat& format,
                                 double tiny, bool rounds_once) {
  return format == kF32 ? sift_as<false>(strip, got, format, tiny, rounds_once)
                        : sift_as<true>(strip, got, format, tiny, rounds_once);
}

// Leaves the errors in `got`.
void measure_sifted(Strip& strip, int64_t first, double* got, Verdicts& verdicts) {
  for (int64_t i = 0; i < strip.size; ++i) {
    // Under `exact`, which measures for the rules, a value this small may be zero.
    if (std::abs(strip.exact[i]) < 0x1p-400 && got[i] == 0) strip.exact[i] = 0;
    got[i] = std::isnan(strip.low[i]) ? NAN : got[i] - strip.exact[i];
  }
  for (int64_t at = 0; at < strip.size; at += kStripLength) {
    verdicts.measure({first + at, std::min(kStripLength, strip.size - at), &strip.exact[at],
                      got + at, &strip.low[at], &strip.high[at]});
  }
}

}  // namespace

void sieve(Sketch& sketch, const Tensor& got, const Arithmetic& rules, bool measures,
           Verdicts& verdicts, const std::function<void(int64_t position)>& judge) {
  Strip strip;
  std::vector<double> values;
  for (int64_t first = 0, size = got.size(); first < size; first += strip.size) {
    if (!sketch.draw(first, strip)) {
      for (int64_t i = 0; i < strip.size; ++i) judge(first + i);
      continue;
    }
    values.resize(strip.low.size());
    read_values(got, first, strip.size, values.data());
    const Sifted sifted =
        sift(strip, values.data(), *info(got.dtype).format, rules.tiny, sketch.rounds_once);
    if (sifted.open == 0) {
      verdicts.stats.elements += strip.size;
      verdicts.stats.discerning += static_cast<int64_t>(sifted.discerning);
      verdicts.stats.pinned += static_cast<int64_t>(sifted.pinned);
    }
    for (int64_t i = 0; sifted.open > 0 && i < strip.size; ++i) {
      if (std::isnan(strip.low[i])) {
        judge(first + i);
      } else {
        verdicts.add({strip.low[i], strip.high[i]}, true);
      }
    }
    if (measures) measure_sifted(strip, first, values.data(), verdicts);
  }
}

}  // namespace kerncheck::oracle
