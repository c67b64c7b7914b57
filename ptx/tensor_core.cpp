// The model that F. A. Khattak and M. Mikaitis measured. A step takes c and several exact products,
// cuts each toward zero some bits below the largest exponent among them, adds them exactly, and
// cuts the sum. A product's exponent is the sum of its operands', with no renormalising.

#include "ptx/tensor_core.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kColumns = 8;  // Every shape has a multiple of this.
constexpr size_t kMaxOperands = 512;
using Span = std::array<double, kColumns>;

struct Step {
  int products;
  int aligned_bits;  // Kept below the largest exponent.
  int result_bits;
};

Step step_of(const FloatFormat& operands, TensorCores device) {
  const bool is_h100 = device == TensorCores::h100;
  if (operands == kTf32) return {4, is_h100 ? 25 : 24, 23};
  if (operands == kF16 || operands == kBf16) return is_h100 ? Step{16, 25, 23} : Step{8, 24, 23};
  if (is_h100) return {32, 13, 13};
  throw Unsupported(R"(an A100 has no fp8 tensor cores; set tensor_cores = "h100")");
}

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

struct Operand {
  const double* values;
  const double* weights;
};

// One step for a span of neighbouring results. An infinity or a NaN has an infinite weight.
[[gnu::always_inline]] inline void take_step(Operand a, Operand b, int n, int count, double* c,
                                             double least, double scale, Span& sums) {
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

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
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

}  // namespace

void multiply_add(Matrices& matrices, const Formats& formats, TensorCores device) {
  take_steps(matrices, formats, step_of(*formats[0], device));
}

}  // namespace kerncheck::ptx
