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
    case Function::sqrt:
      break;
  }
  return {std::sqrt(std::max(v, 0.0)), over(std::sqrt(std::max(v, x.error)))};
}

}  // namespace

Ball apply(Function function, Ball x) {
  const auto [value, slope] = value_and_slope(function, x);
  if (is_exactly(x, 0) || (function == Function::log && is_exactly(x, 1))) return value;
  const double carried = x.error == 0 ? 0 : slope * x.error;
  if (!std::isfinite(carried + value)) throw Undecided{};
  return {value, (carried + std::abs(value) * kLibmError) * kGrow + kFloor};
}

Dot<Ball> dot(std::span<const Ball> a, std::span<const Ball> b) {
  double sum = 0;
  double magnitudes = 0;
  double carried = 0;
  int64_t terms = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double product = a[i].value * b[i].value;
    sum += product;
    magnitudes += std::abs(product);
    carried += std::abs(a[i].value) * b[i].error + (std::abs(b[i].value) + b[i].error) * a[i].error;
    terms += product != 0 ? 1 : 0;
  }
  const double own = magnitudes * static_cast<double>(terms + 1) * 0x1p-52;
  const double error = 2 * carried + own + (terms > 0 ? kFloor : 0);
  return {{sum, error}, {magnitudes, error}, terms};
}

}  // namespace kerncheck::oracle
