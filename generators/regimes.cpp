#include "generators/regimes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

using Row = std::span<double>;
using Type = const DTypeInfo&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double power_of_two(int64_t exponent) { return std::ldexp(1.0, static_cast<int>(exponent)); }

void scaled_normal(Row row, Random& random, double scale, double offset = 0) {
  for (double& value : row) value = offset + scale * random.normal();
}

void shuffle(Row row, Random& random) {
  for (auto i = std::ssize(row); i > 1; --i) std::swap(row[i - 1], row[random.below(i)]);
}

// The first or last element, or one on either side of a tile's edge.
double& at_an_edge(Row row, Random& random) {
  const auto size = std::ssize(row);
  const int64_t tile = int64_t{1} << random.below(9);
  const int64_t edge = random.below(size / tile + 1) * tile - random.below(2);
  const std::array<int64_t, 4> places{0, size - 1, edge, edge};
  return row[std::clamp<int64_t>(places[random.below(places.size())], 0, size - 1)];
}

void normal(Row row, Random& random, Type type) {
  scaled_normal(row, random, type.format ? 1 : 40);
}

void ramp(Row row, Random& random, Type type) {
  const double step = type.format && random.one_in(2) ? 0.1 : 1;
  for (double count = 0; double& value : row) value = step * ++count;
  if (random.one_in(4)) std::ranges::reverse(row);
}

void constant(Row row, Random& random, Type /*type*/) {
  std::ranges::fill(row, random.one_in(2) ? 1 : 3 * random.normal());
}

void positive(Row row, Random& random, Type /*type*/) {
  const double scale = power_of_two(random.below(8));
  for (double& value : row) value = scale * random.uniform();
}

void zero_sum(Row row, Random& random, Type /*type*/) {
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = i % 2 == 0 ? static_cast<double>(1 + random.below(8)) : -row[i - 1];
  }
  shuffle(row, random);
}

void one_hot(Row row, Random& random, Type /*type*/) {
  std::ranges::fill(row, 0);
  at_an_edge(row, random) = random.sign() * (1 + random.uniform());
}

void sparse(Row row, Random& random, Type /*type*/) {
  for (double& value : row) value = random.one_in(8) ? random.normal() : 0;
}

// Halfway between two integers, or between two neighbours in a narrower format.
void ties(Row row, Random& random, Type /*type*/) {
  const std::array<int64_t, 5> widths{0, 2, 3, 7, 10};
  const int64_t width = widths[random.below(widths.size())];
  for (double& value : row) {
    const auto steps = static_cast<double>(random.below(width == 0 ? 8 : int64_t{1} << width));
    value = random.sign() * ((width == 0 ? 0 : 1) + (steps + 0.5) * power_of_two(-width));
  }
}

void heavy_tails(Row row, Random& random, Type /*type*/) {
  for (double& value : row) value = random.normal() / (random.uniform() + 1e-4);
}

void outliers(Row row, Random& random, Type type) {
  normal(row, random, type);
  (random.one_in(2) ? row.back() : at_an_edge(row, random)) *= 1000;
}

void large(Row row, Random& random, Type /*type*/) { scaled_normal(row, random, 100); }

void huge(Row row, Random& random, Type type) {
  const double scale = random.one_in(2) ? type.highest() : std::sqrt(type.highest());
  for (double& value : row)
    value = random.sign() * scale * (random.one_in(8) ? 1 : random.uniform());
}

void small(Row row, Random& random, Type /*type*/) { scaled_normal(row, random, 0x1p-10); }

void offset(Row row, Random& random, Type /*type*/) {
  scaled_normal(row, random, 1, random.sign() * power_of_two(6 + random.below(8)));
}

void near_constant(Row row, Random& random, Type /*type*/) {
  scaled_normal(row, random, power_of_two(-6 - random.below(10)), 10 * random.normal());
}

void negative(Row row, Random& random, Type /*type*/) {
  const double depth = power_of_two(random.below(10));
  for (double& value : row) value = -depth - std::abs(random.normal());
}

void masked_start(Row row, Random& random, Type type) {
  normal(row, random, type);
  std::fill(row.data(), &at_an_edge(row, random), -kInfinity);
}

void few_live(Row row, Random& random, Type /*type*/) {
  std::ranges::fill(row, -kInfinity);
  for (int64_t count = 1 + random.below(3); count > 0; --count) {
    row[random.below(std::ssize(row))] = 3 * random.normal();
  }
}

void zero_block(Row row, Random& random, Type type) {
  normal(row, random, type);
  const int64_t block = int64_t{16} << random.below(4);
  const int64_t first = random.below(std::ssize(row)) / block * block;
  std::ranges::fill(row.subspan(first, std::min(block, std::ssize(row) - first)), 0);
}

void cancelling(Row row, Random& random, Type /*type*/) {
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = i % 2 == 0 ? 1000 * random.normal() : random.normal() - row[i - 1];
  }
}

void subnormal(Row row, Random& random, Type type) {
  normal(row, random, type);
  const double least = type.format ? type.format->min_normal() : 1;
  for (int64_t count = 1 + random.below(4); count > 0; --count) {
    at_an_edge(row, random) = random.sign() * least * (random.one_in(2) ? 0 : 2 * random.uniform());
  }
}

void non_finite(Row row, Random& random, Type type) {
  normal(row, random, type);
  const std::array values{kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};
  if (!random.one_in(2)) return;
  const double odd = at_an_edge(row, random) = values[random.below(values.size())];
  // A kernel that skips them may then be left with too few.
  if (!random.one_in(8)) return;
  for (double& value : row) value = random.one_in(4) ? value : odd;
}

// Exact ties for a quantizer whose scale is any small power of two.
void grid(Row row, Random& random, Type type) {
  const double step = type.format ? power_of_two(-random.below(6)) : 1;
  for (double& value : row)
    value = random.sign() * step * static_cast<double>(random.skewed_below(600));
}

// Every stretch of 8 holds a code format's largest value, so that a quantizer that picks its own
// scale gets a power of two, and the other elements then lie on codes or halfway between them.
void full_scale(Row row, Random& random, Type /*type*/) {
  const double top = std::array{127.0, 127.0, 7.0, 7.0, 6.0, 448.0, 255.0, 15.0}[random.below(8)];
  const double scale = power_of_two(random.below(4) - 2);
  const bool is_unsigned = top == 255 || top == 15;
  for (int64_t i = 0; double& value : row) {
    const double step = top == 6 ? 0.25 : 0.5;
    const double size =
        i++ % 8 == 0 ? top : step * static_cast<double>(random.below(std::lround(top / step)));
    value = scale * size * (is_unsigned ? 1 : random.sign());
  }
}

void extremes(Row row, Random& random, Type type) {
  // A 64-bit integer saturates to its true maximum only from above.
  const double top = type.format ? type.highest() : 2 * type.highest();
  const std::array values{type.lowest(), top, 0.0, 1.0, -1.0, type.highest() / 2};
  for (double& value : row) value = values[random.below(values.size())];
}

// One step to either side of a half or a power of two, up to where every value is a whole number.
void neighbours(Row row, Random& random, Type type) {
  const FloatFormat& format = type.format ? *type.format : kF32;
  for (double& value : row) {
    const double edge = random.one_in(2) ? 0.5 + static_cast<double>(random.skewed_below(8))
                                         : power_of_two(random.below(format.mantissa_bits + 4) - 2);
    const double step = random.one_in(2) ? format.ulp(edge) : -format.ulp(edge * (1 - 0x1p-53));
    value = random.sign() * (edge + (type.format ? step : random.sign()));
  }
}

void any_size(Row row, Random& random, Type type) {
  const double top = std::log2(type.highest());
  const double bottom = type.format ? std::log2(type.format->min_normal()) : 0;
  for (double& value : row)
    value = random.sign() * std::exp2(bottom + (top - bottom) * random.uniform());
}

constexpr std::array<Regime, 27> kRegimes{{
    {"normal", "most faults", normal},
    {"ramp", "a narrow accumulator, a misplaced element", ramp},
    {"constant", "a narrow accumulator", constant},
    {"positive", "faults in roots and logarithms", positive},
    {"zero-sum", "an element dropped or counted twice", zero_sum},
    {"one-hot", "a missed edge, operands rounded to TF32 or bf16", one_hot},
    {"sparse", "a misplaced eps, operands rounded to TF32 or bf16", sparse},
    {"ties", "a wrong tie rule", ties},
    {"heavy-tails", "wrapping in place of saturation", heavy_tails},
    {"outliers", "wrapping in place of saturation", outliers},
    {"large", "no maximum subtracted before exp", large},
    {"huge", "overflow in an intermediate that the op does not need", huge},
    {"small", "a misplaced eps", small},
    {"offset", "variance as E[x^2] - E[x]^2", offset},
    {"near-constant", "variance as E[x^2] - E[x]^2", near_constant},
    {"negative", "a running maximum that starts at 0", negative},
    {"masked-start", "NaN in an online softmax", masked_start},
    {"few-live", "a sloppy exp", few_live},
    {"zero-block", "a scale of zero", zero_block},
    {"cancelling", "lost low bits", cancelling},
    {"subnormal", "subnormals and signed zeros at tile edges", subnormal},
    {"non-finite", "NaN or infinity leaking into other elements", non_finite},
    {"grid", "a wrong tie rule under a given scale", grid},
    {"full-scale", "a wrong tie rule under a scale that the kernel picks", full_scale},
    {"extremes", "overflow at the ends of an integer's range", extremes},
    {"neighbours", "rounding by adding a half or a magic number", neighbours},
    {"any-size", "a quotient that overflows, a branch for one range of exponents", any_size},
}};

}  // namespace

std::span<const Regime> all_regimes() { return kRegimes; }

size_t find_regime(std::string_view name) {
  const auto* const found = std::ranges::find(kRegimes, name, &Regime::name);
  if (found == kRegimes.end()) {
    throw InputError("unknown regime '{}'; the regimes are {}", name,
                     join(kRegimes, ", ", &Regime::name));
  }
  return found - kRegimes.begin();
}

}  // namespace kerncheck
