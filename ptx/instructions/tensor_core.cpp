// The arithmetic of tensor cores, bit for bit.
//
// The model that F. A. Khattak and M. Mikaitis measured. A step takes c and several exact products,
// cuts each toward zero some bits below the largest exponent among them, adds them exactly, and
// cuts the sum. A product's exponent is the sum of its operands', with no renormalising.

#include "ptx/instructions/tensor_core.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/util/error.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kColumns = 8;  // Every shape has a multiple of this.
constexpr size_t kMaxOperands = 512;
using Span = std::array<double, kColumns>;

using Step = TensorCoreStep;

// Two to the exponent. A zero has none, and a subnormal has its format's least.
double weight_of(double value, double least) {
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & uint64_t{0x7ff} << 52);
  return value == 0 ? 0 : std::max(power, least);
}

double cut(double sum, const Step& step, const FloatFormat& format) {
  if (format != kF32) return format.round(sum);
  if (std::abs(sum) >= 0x1p128) return sum * HUGE_VAL;
  if (std::abs(sum) < 0x1p-126) sum = std::trunc(sum * 0x1p149) * 0x1p-149;
  const uint64_t dropped = (uint64_t{1} << (52 - step.result_bits)) - 1;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(sum) & ~dropped);
}

struct WeightedValues {
  const double* values;
  const double* weights;
};

// One step for a span of neighbouring results. An infinity or a NaN has an infinite weight.
[[gnu::always_inline]] inline void take_step(WeightedValues a, WeightedValues b, int n, int count,
                                             double* c, double least, double scale, Span& sums) {
  Span largest;
  for (int j = 0; j < kColumns; ++j) largest[j] = weight_of(c[j], least);
  for (int i = 0; i < count; ++i) {
#pragma GCC unroll 1
    for (int j = 0; j < kColumns; ++j)
      largest[j] = std::max(largest[j], a.weights[i] * b.weights[i * n + j]);
  }
  Span scales;
  for (int j = 0; j < kColumns; ++j) {
    scales[j] = largest[j] > 0 && largest[j] < HUGE_VAL ? scale / largest[j] : 1;
    sums[j] = std::trunc(c[j] * scales[j]);
  }
  for (int i = 0; i < count; ++i) {
#pragma GCC unroll 1
    for (int j = 0; j < kColumns; ++j)
      sums[j] += std::trunc(a.values[i] * b.values[i * n + j] * scales[j]);
  }
  for (int j = 0; j < kColumns; ++j) sums[j] /= scales[j];
}

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
void take_steps(Matrices& matrices, const Formats& formats, const Step& step) {
  const int n = matrices.n;
  const int k = matrices.k;
  std::array<double, kMaxOperands> a_weights;
  std::array<double, kMaxOperands> b_weights;
  const std::array least{formats[0]->min_normal(), formats[1]->min_normal(),
                         formats[2]->min_normal()};
  for (int i = 0; i < matrices.m * k; ++i) a_weights[i] = weight_of(matrices.a[i], least[0]);
  for (int i = 0; i < k * n; ++i) b_weights[i] = weight_of(matrices.b[i], least[1]);
  const double scale = std::ldexp(1.0, step.aligned_bits);
  for (int first = 0; first < k; first += step.products) {
    for (int at = 0; at < matrices.m * n; at += kColumns) {
      const int in_a = at / n * k + first;
      const int in_b = first * n + at % n;
      Span sums;
      take_step({&matrices.a[in_a], &a_weights[in_a]}, {&matrices.b[in_b], &b_weights[in_b]}, n,
                std::min(step.products, k - first), &matrices.c[at], least[2], scale, sums);
      for (int j = 0; j < kColumns; ++j) matrices.c[at + j] = cut(sums[j] + 0.0, step, *formats[3]);
    }
  }
}

// An H100 multiplies fp8 only in `wgmma`. For `mma`, ptxas converts the operands to f16, multiplies
// the first two of every four and then the other two, and adds c last, with ordinary rounding.
void multiply_add_as_halves(Matrices& matrices, const Formats& formats) {
  const int n = matrices.n, k = matrices.k;
  std::array<double, kMaxOperands> a, b;
  std::copy_n(matrices.a.begin(), matrices.m * k, a.begin());
  std::copy_n(matrices.b.begin(), k * n, b.begin());
  for (int from = 0; from < k; ++from) {
    const int to = from / 2 % 2 * (k / 2) + from / 4 * 2 + from % 2;
    for (int i = 0; i < matrices.m; ++i) matrices.a[i * k + to] = a[i * k + from];
    for (int j = 0; j < n; ++j) matrices.b[to * n + j] = b[from * n + j];
  }
  const auto addend = std::exchange(matrices.c, {});
  Step step = step_of(kF16, TensorCores::h100);
  step.products = k / 2;
  take_steps(matrices, {&kF16, &kF16, formats[2], formats[3]}, step);
  for (int i = 0; i < matrices.m * n; ++i)
    matrices.c[i] = formats[3]->round(matrices.c[i] + addend[i]);
}

}  // namespace

Step step_of(const FloatFormat& operands, TensorCores device) {
  const bool is_h100 = device == TensorCores::h100;
  if (operands == kTf32) return is_h100 ? Step{8, 25, 23} : Step{4, 24, 23};
  if (operands == kF16 || operands == kBf16) return is_h100 ? Step{16, 25, 23} : Step{8, 24, 23};
  if (device == TensorCores::ada) return {16, 13, 13};
  throw Unsupported(R"(an A100 has no fp8 tensor cores; set tensor_cores = "ada" or "h100")");
}

void multiply_add_plainly(Matrices& x, bool counts_differences) {
  for (int at = 0; at < x.m * x.n; ++at) {
    for (int i = 0; i < x.k; ++i) {
      const double a = x.a[at / x.n * x.k + i];
      const double b = x.b[i * x.n + at % x.n];
      x.c[at] = counts_differences ? x.c[at] + (a != b ? 1 : 0) : std::fma(a, b, x.c[at]);
    }
  }
}

void multiply_add(Matrices& matrices, const Formats& formats, const TensorCoreStep& step) {
  take_steps(matrices, formats, step);
}

void multiply_add(Matrices& matrices, const Formats& formats, TensorCores device) {
  const bool is_fp8 = formats[0]->exponent_bits + formats[0]->mantissa_bits < 8;
  if (is_fp8 && device == TensorCores::h100) return multiply_add_as_halves(matrices, formats);
  take_steps(matrices, formats, step_of(*formats[0], device));
}

}  // namespace kerncheck::ptx
