// The model of tensor_core.cpp, for operands of moderate size. There a product is exact in f32,
// scaling it is exact too, and the terms of a step fit in 32-bit integers.

#include <algorithm>
#include <bit>
#include <cstring>

#include "ptx/exec/vectors.hpp"
#include "ptx/instructions/tensor_core.hpp"

namespace kerncheck::ptx {
namespace {

// Vectors of eight neighbouring results. Every shape has a multiple of that many columns.
constexpr int kWidth = 8;
using Floats = float __attribute__((vector_size(4 * kWidth), aligned(4)));
using Integers = int32_t __attribute__((vector_size(4 * kWidth), aligned(4)));
using Doubles = double __attribute__((vector_size(8 * kWidth)));
using Longs = int64_t __attribute__((vector_size(8 * kWidth)));

// A term is below 2^27, so this many of them and c cannot overflow.
constexpr int kMaxTermsInOneSum = 8;

constexpr int32_t kExponentField = 0x7f800000;
constexpr int32_t power_bits(int exponent) { return (127 + exponent) << 23; }

// Whether each value is zero, or has a magnitude from 2^-limit to 2^limit.
bool is_moderate(const float* values, int count, int limit) {
  int32_t strays = 0;
  for (int i = 0; i < count; ++i) {
    const int32_t magnitude = std::bit_cast<int32_t>(values[i]) & INT32_MAX;
    strays |= magnitude > power_bits(limit) || magnitude < power_bits(-limit) ? magnitude : 0;
  }
  return strays == 0;
}

void find_weights(const float* values, int count, float least, float* weights) {
  for (int i = 0; i < count; ++i) {
    const auto power = std::bit_cast<float>(std::bit_cast<int32_t>(values[i]) & kExponentField);
    weights[i] = values[i] == 0 ? 0 : std::max(power, least);
  }
}

// Where the operands of one step start, with their weights.
struct StepOperands {
  const float *a, *a_weights, *b, *b_weights;
};

void take_quick_step(const StepOperands& x, int n, int count, const TensorCoreStep& step,
                     Floats& c) {
  const auto row = [&](const float* b, int i) {
    return reinterpret_cast<const Floats*>(b + i * n);
  };
  // The floor keeps the scale finite. A c that is smaller is the result of a step, and loses
  // nothing.
  const Integers own = reinterpret_cast<Integers>(c) & kExponentField;
  auto largest = reinterpret_cast<Floats>(own > power_bits(-100) ? own : power_bits(-100));
  for (int i = 0; i < count; ++i) {
    const Floats weight = x.a_weights[i] * *row(x.b_weights, i);
    largest = weight > largest ? weight : largest;
  }
  const Integers unit = reinterpret_cast<Integers>(largest) - (step.aligned_bits << 23);
  const auto scale = reinterpret_cast<Floats>(2 * power_bits(0) - unit);
  Doubles total{};
  Integers sum = __builtin_convertvector(c * scale, Integers);
  for (int first = 0; first < count; first += kMaxTermsInOneSum) {
    for (int i = first; i < std::min(count, first + kMaxTermsInOneSum); ++i)
      sum += __builtin_convertvector(x.a[i] * *row(x.b, i) * scale, Integers);
    total += __builtin_convertvector(sum, Doubles);
    sum = Integers{};
  }
  const int64_t dropped = (int64_t{1} << (52 - step.result_bits)) - 1;
  const auto kept = reinterpret_cast<Doubles>(reinterpret_cast<Longs>(total) & ~dropped);
  c = __builtin_convertvector(kept, Floats) * reinterpret_cast<Floats>(unit);
}

}  // namespace

bool multiply_add_quickly(FloatMatrices& matrices, const FloatFormat& operands,
                          const TensorCoreStep& step) {
  const auto least = static_cast<float>(operands.min_normal());
  return with_vectors([&] {
    const int m = matrices.m, n = matrices.n, k = matrices.k;
    const float *a = matrices.a.data(), *b = matrices.b.data();
    if (!is_moderate(a, m * k, 40) || !is_moderate(b, k * n, 40) ||
        !is_moderate(matrices.c.data(), m * n, 80))
      return false;
    std::array<float, FloatMatrices::kMaxElements> a_weights, b_weights;
    find_weights(a, m * k, least, a_weights.data());
    find_weights(b, k * n, least, b_weights.data());
    for (int first = 0; first < k; first += step.products) {
      for (int i = 0; i < m; ++i) {
        for (int j = 0; j < n; j += kWidth) {
          const int in_a = i * k + first, in_b = first * n + j;
          take_quick_step({a + in_a, &a_weights[in_a], b + in_b, &b_weights[in_b]}, n,
                          std::min(step.products, k - first), step,
                          *reinterpret_cast<Floats*>(&matrices.c[i * n + j]));
        }
      }
    }
    return true;
  });
}

}  // namespace kerncheck::ptx
