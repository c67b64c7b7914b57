#include "oracle/numbers/ball.hpp"

namespace kerncheck::oracle {
namespace {

// glibc documents at most 2 ULP for these functions in double precision. This allows 8.
constexpr double kLibmError = 0x1p-49;

// A bound on the function's slope within `x.error` of x, where its value is `value`.
double slope_near(Function function, Ball x, double value) {
  const double v = x.value;
  const auto over = [&](double distance) { return distance > 0 ? 1 / distance : kInfinity; };
  const double growth = x.error < 0.5 ? 2 : kInfinity;
  switch (function) {
    case Function::exp:
      return growth * value;
    case Function::expm1:
      return growth * std::exp(v);
    case Function::log:
      return over(v - x.error);
    case Function::log1p:
      return over(1 + v - x.error);
    case Function::sin:
    case Function::cos:
      return 1;
    case Function::tanh:
      return x.error < std::abs(v) / 2 ? std::min(1.0, 2 / std::abs(v)) : 1;
    case Function::erf:
      return x.error < std::abs(v) / 2 ? std::min(1.2, 2 / std::abs(v)) : 1.2;
    case Function::erfc:
      return x.error * std::abs(v) < 0.1 ? 1.5 * std::exp(-v * v) : 1.2;
    case Function::sqrt:
      break;
  }
  return over(std::sqrt(std::max(v, x.error)));
}

// The lanes are the same with and without AVX2, and so is the result.
__attribute__((target_clones("avx2", "default"))) DotProduct<double> plain_dot(const double* a,
                                                                               const double* b,
                                                                               size_t count) {
  using Reals = double __attribute__((vector_size(32), aligned(8), may_alias));
  using Bits = int64_t __attribute__((vector_size(32)));
  Reals sums{};
  Reals sizes{};
  Bits terms{};
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const Reals products =
        *reinterpret_cast<const Reals*>(a + i) * *reinterpret_cast<const Reals*>(b + i);
    sums += products;
    sizes += reinterpret_cast<Reals>(reinterpret_cast<Bits>(products) & INT64_MAX);
    terms -= products != 0;
  }
  DotProduct<double> result{sums[0] + sums[1] + (sums[2] + sums[3]),
                            sizes[0] + sizes[1] + (sizes[2] + sizes[3]),
                            static_cast<double>(terms[0] + terms[1] + terms[2] + terms[3])};
  for (; i < count; ++i) {
    const double product = a[i] * b[i];
    result.sum += product;
    result.magnitudes += std::abs(product);
    result.terms += product != 0 ? 1 : 0;
  }
  return result;
}

}  // namespace

Ball apply(Function function, Ball x) {
  const double value = apply_plainly(function, x.value);
  if (is_exactly(x, 0) || (function == Function::log && is_exactly(x, 1))) return value;
  const double carried = x.error == 0 ? 0 : slope_near(function, x, value) * x.error;
  if (!std::isfinite(carried + value)) throw Undecided{};
  return {value, (carried + std::abs(value) * kLibmError) * kGrow + kFloor};
}

DotProduct<Ball> dot(const PackedNumbers<Ball>& a, const PackedNumbers<Ball>& b, size_t count) {
  const auto [sum, magnitudes, terms] = plain_dot(a.items.data(), b.items.data(), count);
  const double carried = magnitudes * (a.relative + b.relative) + a.absolute * b.magnitudes +
                         b.absolute * (a.magnitudes + a.absolute * static_cast<double>(count));
  const double own = magnitudes * (terms + 1) * 0x1p-52;
  const double error = 2 * carried + own + (terms > 0 ? kFloor : 0);
  return {{sum, error}, {magnitudes, error}, terms};
}

}  // namespace kerncheck::oracle
