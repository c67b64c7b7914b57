#include "oracle/ball.hpp"

namespace kerncheck::oracle {
namespace {

// glibc documents at most 2 ULP for these functions in double precision. This allows 8.
constexpr double kLibmError = 0x1p-49;

// The function's value, and a bound on its slope within `x.error` of there.
std::pair<double, double> value_and_slope(Function function, Ball x) {
  const double v = x.value;
  const auto over = [&](double distance) { return distance > 0 ? 1 / distance : kInfinity; };
  const double growth = x.error < 0.5 ? 2 : kInfinity;
  switch (function) {
    case Function::exp: {
      const double result = std::exp(v);
      return {result, growth * result};
    }
    case Function::expm1:
      return {std::expm1(v), growth * std::exp(v)};
    case Function::log:
      return {std::log(v), over(v - x.error)};
    case Function::log1p:
      return {std::log1p(v), over(1 + v - x.error)};
    case Function::sin:
      return {std::sin(v), 1};
    case Function::cos:
      return {std::cos(v), 1};
    case Function::tanh:
      return {std::tanh(v), x.error < std::abs(v) / 2 ? std::min(1.0, 2 / std::abs(v)) : 1};
    case Function::erf:
      return {std::erf(v), x.error < std::abs(v) / 2 ? std::min(1.2, 2 / std::abs(v)) : 1.2};
    case Function::erfc:
      return {std::erfc(v), x.error * std::abs(v) < 0.1 ? 1.5 * std::exp(-v * v) : 1.2};
    case Function::sqrt:
      break;
  }
  return {std::sqrt(std::max(v, 0.0)), over(std::sqrt(std::max(v, x.error)))};
}

// The lanes are the same with and without AVX2, and so is the result.
__attribute__((target_clones("avx2", "default"))) Dot<double> plain_dot(const double* a,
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
  Dot<double> result{sums[0] + sums[1] + (sums[2] + sums[3]),
                     sizes[0] + sizes[1] + (sizes[2] + sizes[3]),
                     terms[0] + terms[1] + terms[2] + terms[3]};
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
  const auto [value, slope] = value_and_slope(function, x);
  if (is_exactly(x, 0) || (function == Function::log && is_exactly(x, 1))) return value;
  const double carried = x.error == 0 ? 0 : slope * x.error;
  if (!std::isfinite(carried + value)) throw Undecided{};
  return {value, (carried + std::abs(value) * kLibmError) * kGrow + kFloor};
}

Dot<Ball> dot(const Packed<Ball>& a, const Packed<Ball>& b, size_t count) {
  const auto [sum, magnitudes, terms] = plain_dot(a.items.data(), b.items.data(), count);
  const double carried = magnitudes * (a.relative + b.relative) + a.absolute * b.magnitudes +
                         b.absolute * (a.magnitudes + a.absolute * static_cast<double>(count));
  const double own = magnitudes * static_cast<double>(terms + 1) * 0x1p-52;
  const double error = 2 * carried + own + (terms > 0 ? kFloor : 0);
  return {{sum, error}, {magnitudes, error}, terms};
}

}  // namespace kerncheck::oracle
