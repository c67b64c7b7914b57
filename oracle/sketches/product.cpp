// Follows Line::times and Tally::settle, for a product of two tensors with or without a bias.

#include <algorithm>

#include "core/ops.hpp"
#include "oracle/operands.hpp"
#include "oracle/sketches/sketch.hpp"

namespace kerncheck::oracle {
namespace {

// The part of the result that stays in registers.
constexpr int64_t kTileRows = 4, kTileColumns = 8;

// An operand's values, their sizes, and a one for each that is not zero.
using Layers = std::array<std::vector<double>, 3>;

// 2^grain_of(value)
[[gnu::always_inline]] inline double step_of(double value) {
  const double size = std::abs(value);
  const auto bits = std::bit_cast<uint64_t>(size);
  const double rest = std::bit_cast<double>(bits & (bits - 1));
  return size - (size == binade(size) ? 0 : rest) + (size == 0 ? HUGE_VAL : 0);
}

// Fills in the other layers from the first. Returns whether there is a zero.
KERNCHECK_VECTORISED bool derive_layers(Layers& layers, double least) {
  double *values = layers[0].data(), *sizes = layers[1].data(), *ones = layers[2].data();
  const int64_t size = std::ssize(layers[0]);
  double count = 0;
#pragma omp simd reduction(+ : count)
  for (int64_t i = 0; i < size; ++i) {
    values[i] = ordinary(values[i], least);
    sizes[i] = std::abs(values[i]);
    count += ones[i] = values[i] == 0 ? 0 : 1;
  }
  return count < static_cast<double>(size);
}

KERNCHECK_VECTORISED double finest_step(const double* values, int64_t size) {
  double step = HUGE_VAL;
#pragma omp simd reduction(min : step)
  for (int64_t i = 0; i < size; ++i) step = lesser(step, step_of(values[i]));
  return step;
}

KERNCHECK_VECTORISED void refine_steps(double* steps, const double* values, int64_t size) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) steps[i] = lesser(steps[i], step_of(values[i]));
}

// `right` is in panels of kTileColumns. Each product is exact, so fusing it changes nothing.
[[gnu::target_clones("fma", "default")]]
#ifndef __clang__
[[gnu::optimize("fp-contract=fast")]]
#endif
void multiply_rows(const double* left, const double* right, int64_t k, int64_t width,
                   double* into) {
  using Reals = double __attribute__((vector_size(32), aligned(8), may_alias));
  for (int64_t column = 0; column < width; column += kTileColumns) {
    Reals sums[kTileRows][2]{};
    for (int64_t i = 0; i < k; ++i, right += kTileColumns) {
      const auto* panel = reinterpret_cast<const Reals*>(right);
#pragma GCC unroll 4
      for (int64_t row = 0; row < kTileRows; ++row) {
        sums[row][0] += left[row * k + i] * panel[0];
        sums[row][1] += left[row * k + i] * panel[1];
      }
    }
#pragma GCC unroll 4
    for (int64_t row = 0; row < kTileRows; ++row) {
      auto* out = reinterpret_cast<Reals*>(into + row * width + column);
      out[0] = sums[row][0];
      out[1] = sums[row][1];
    }
  }
}

struct ProductRow {
  const double *sums, *magnitudes, *terms, *column_steps, *biases;
  double step;
  int64_t length, k;
};

KERNCHECK_VECTORISED void draw_products(Strip& strip, int64_t offset, const ProductRow& row,
                                        const Arithmetic& rules) {
  const double *sums = row.sums, *sizes = row.magnitudes, *counts = row.terms;
  const double *column_steps = row.column_steps, *biases = row.biases, row_step = row.step;
  const int64_t length = row.length;
  const double tiny = rules.tiny, huge = rules.huge, accumulation = rules.accumulation;
  const double per_term = 2 * rules.unit, slop = static_cast<double>(row.k + 8) * 0x1p-51;
  double *low = &strip.low[offset], *high = &strip.high[offset];
  double *doubt = &strip.doubt[offset], *exact = &strip.exact[offset];
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) {
    const double bias = ordinary(biases[i], tiny);
    const double sum = sums[i] + bias, magnitudes = sizes[i] + std::abs(bias);
    const double terms = counts[i] + (bias == 0 ? 0 : 1);
    const double step = lesser(row_step * column_steps[i], step_of(bias));
    const double partial = (magnitudes + std::abs(sum)) * 0.5;
    const bool is_exact = (step >= tiny) & (partial < step * 0x1p24);
    const double linear = (terms + 1) * accumulation, growth = linear / (1 - linear);
    const double error = partial * growth + magnitudes * per_term * (1 + growth) + 2 * terms * tiny;
    const double share = is_exact ? 0 : 1, radius = share * error;
    exact[i] = sum;
    low[i] = sum - radius + (partial < huge / 4 ? 0 : NAN);
    high[i] = sum + radius;
    doubt[i] = share * (magnitudes * slop + error * kSlop);
  }
}

class ProductSketch : public Sketch {
 public:
  ProductSketch(const Subject& product, const Tensor* bias)
      : rules_(product.rules),
        left_(*product.input(0).floats()),
        right_(*product.input(1).floats()),
        shape_(left_.shape, right_.shape),
        least_(Operands(product.problem, product.node().inputs[0], product.node().inputs[1], rules_)
                   .least),
        lefts_(broadcast_map(shape_.left_batch, shape_.batch)),
        rights_(broadcast_map(shape_.right_batch, shape_.batch)),
        width_((shape_.n + kTileColumns - 1) / kTileColumns * kTileColumns),
        biases_(shape_.n) {
    if (bias) read_values(*bias, 0, shape_.n, biases_.data());
    for (double& least : least_) least = std::max(least, rules_.tiny);
    for (auto& layer : rows_) layer.resize(kTileRows * shape_.k);
    for (auto& layer : panels_) layer.resize(width_ * shape_.k);
    for (auto& layer : results_) layer.resize(kTileRows * width_);
  }

  bool draw(int64_t first, Strip& strip) override {
    const int64_t m = shape_.m, k = shape_.k, n = shape_.n;
    const int64_t batch = first / n / m, row = first / n % m, count = std::min(kTileRows, m - row);
    if (const int64_t matrix = rights_.at(batch); matrix != packed_) pack(matrix);
    read_values(left_, (lefts_.at(batch) * m + row) * k, count * k, rows_[0].data());
    std::fill(rows_[0].begin() + count * k, rows_[0].end(), 1);
    const bool has_zeros = derive_layers(rows_, least_[0]) || right_has_zeros_;
    for (size_t layer = 0; layer < (has_zeros ? 3 : 2); ++layer)
      multiply_rows(rows_[layer].data(), panels_[layer].data(), k, width_, results_[layer].data());
    if (!has_zeros) std::ranges::fill(results_[2], static_cast<double>(k));
    strip.resize(count * n);
    for (int64_t i = 0; i < count; ++i) {
      draw_products(strip, i * n,
                    {&results_[0][i * width_], &results_[1][i * width_], &results_[2][i * width_],
                     column_steps_.data(), biases_.data(), finest_step(&rows_[0][i * k], k), n, k},
                    rules_);
    }
    return true;
  }

 private:
  void pack(int64_t matrix) {
    const int64_t k = shape_.k, n = shape_.n;
    std::vector<double> line(width_, 1);
    column_steps_.assign(n, HUGE_VAL);
    for (int64_t i = 0; i < k; ++i) {
      read_values(right_, (matrix * k + i) * n, n, line.data());
      refine_steps(column_steps_.data(), line.data(), n);
      for (int64_t column = 0; column < width_; column += kTileColumns)
        std::memcpy(&panels_[0][column * k + i * kTileColumns], &line[column], 8 * kTileColumns);
    }
    right_has_zeros_ = derive_layers(panels_, least_[1]);
    packed_ = matrix;
  }

  const Arithmetic& rules_;
  const Tensor &left_, &right_;
  MatmulShape shape_;
  std::array<double, 2> least_;
  IndexMap lefts_, rights_;
  int64_t width_, packed_ = -1;
  bool right_has_zeros_ = false;
  std::vector<double> biases_, column_steps_;
  Layers rows_, panels_, results_;
};

std::unique_ptr<Sketch> sketch_biased(const Subject& product, const Tensor* bias) {
  if (product.op() != "matmul" || product.attributes().dtype("accumulator") ||
      !product.input(0).floats() || !product.input(1).floats())
    return nullptr;
  const MatmulShape shape(product.input(0).shape(), product.input(1).shape());
  const auto k = static_cast<double>(shape.k), n = static_cast<double>(shape.n);
  if (k == 0 || (k + 2) * product.rules.accumulation > 0.25 || (bias && bias->size() != shape.n) ||
      !product.has_room_for((k + 16) * (n + 16)))
    return nullptr;
  return std::make_unique<ProductSketch>(product, bias);
}

}  // namespace

std::unique_ptr<Sketch> sketch_product(const Subject& subject) {
  if (subject.op() != "add") return sketch_biased(subject, nullptr);
  const size_t side = subject.input(0).op() == "matmul" ? 0 : 1;
  const Subject product = subject.input(side);
  const Tensor* bias = subject.input(1 - side).floats_along(subject.shape());
  // The last axis of a product with a vector runs along its rows.
  if (!bias || product.op() != "matmul" || product.shape() != subject.shape() ||
      product.input(1).shape().size() < 2)
    return nullptr;
  return sketch_biased(product, bias);
}

}  // namespace kerncheck::oracle
