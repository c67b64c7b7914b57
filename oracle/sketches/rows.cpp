// Follows Rowwise::softmax, and the norms. A row's values come in `exact`.

#include "oracle/ball.hpp"
#include "oracle/rowwise.hpp"
#include "oracle/sketches/sketch.hpp"

namespace kerncheck::oracle {
namespace {

using RowRules = Rowwise<Ball>;

KERNCHECK_VECTORISED bool draw_softmax(Strip& strip, const Arithmetic& rules) {
  const double tiny = rules.tiny, limit = rules.exp_limit, slope = 4 * rules.unit;
  double *low = strip.low.data(), *high = strip.high.data();
  double *doubt = strip.doubt.data(), *exact = strip.exact.data();
  const int64_t size = strip.size;
  double peak = -HUGE_VAL, live = 0;
#pragma omp simd reduction(max : peak) reduction(+ : live)
  for (int64_t i = 0; i < size; ++i) {
    peak = greater(peak, exact[i]);
    live += exact[i] == -HUGE_VAL ? 0 : 1;
  }
  double sum = 0, low_sum = 0, high_sum = 0;
#pragma omp simd reduction(+ : sum, low_sum, high_sum)
  for (int64_t i = 0; i < size; ++i) {
    // A weight at the limit is far below the doubt in what may be flushed.
    const double distance = lesser(peak - ordinary(exact[i], tiny), limit);
    const double weight = quick_exp(-distance), slack = distance * slope;
    const double even = 1 + slack * slack * 0.5, odd = slack + slack * slack * slack * (1. / 6);
    const bool is_masked = exact[i] == -HUGE_VAL;
    sum += exact[i] = is_masked ? 0 : weight;
    low_sum += low[i] = is_masked ? 0 : weight * (even - odd);
    high_sum += high[i] = is_masked ? 0 : weight * (even + odd);
  }
  const double error = RowRules::weighing_error(live, rules);
  if (!(sum > 0) || error >= 1) return false;
  const double least = (1 - error) / high_sum, most = (1 + error) / low_sum, inverse = 1 / sum;
  const double flushed = most * 2 * tiny, slop = kSlop + live * 0x1p-51;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    exact[i] *= inverse;
    low[i] = greater(low[i] * least - flushed, 0);
    high[i] = high[i] * most + flushed;
    doubt[i] = high[i] * slop;
  }
  return true;
}

struct Sums {
  Ball values, magnitudes, squares;
};

// Of the distances from `centre`.
KERNCHECK_VECTORISED Sums sums_around(Ball centre, const double* row, int64_t size, double tiny) {
  const double mean = centre.value;
  double sum = 0, magnitudes = 0, squares = 0;
#pragma omp simd reduction(+ : sum, magnitudes, squares)
  for (int64_t i = 0; i < size; ++i) {
    const double distance = ordinary(row[i], tiny) - mean;
    sum += distance;
    magnitudes += std::abs(distance);
    squares += distance * distance;
  }
  const auto n = static_cast<double>(size);
  const double share = (n + 4) * 0x1p-52, shift = n * centre.error;
  return {{sum, magnitudes * share + shift},
          {magnitudes, magnitudes * share + shift},
          {squares, squares * share + 2 * centre.error * (2 * magnitudes + shift)}};
}

struct Normalising {
  RowRules::Centre centre;
  double deviation_unit = 0;
  Range<Ball> scale;
  double exact_scale = 0;
};

KERNCHECK_VECTORISED void draw_norm(Strip& strip, const Normalising& row, const double* gains,
                                    const double* biases, bool is_biased, const Arithmetic& rules) {
  const double mean = row.centre.mean.value, spread = row.centre.error.value;
  const double least = row.scale.low.value, most = row.scale.high.value;
  const double shift_doubt = 2 * most * (row.centre.mean.error + row.centre.error.error);
  const double slop = kSlop + 2 * (row.scale.low.error + row.scale.high.error) / least;
  const double unit = rules.unit, growth = compounded(2 * unit), own = row.deviation_unit;
  const double tiny = rules.tiny, huge = rules.huge, scale = row.exact_scale;
  const double least_factor = lesser(least, 1), most_factor = greater(most, 1);
  const double flush_doubt = is_biased ? tiny : 0;
  double *low = strip.low.data(), *high = strip.high.data();
  double *doubt = strip.doubt.data(), *exact = strip.exact.data();
  const int64_t size = strip.size;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const double gain = ordinary(gains[i], tiny), bias = ordinary(biases[i], tiny);
    const double deviation = exact[i] - mean, weight = std::abs(gain);
    // These are for a deviation and a gain that are not negative, and are mirrored at the end.
    const double far = (std::abs(deviation) + spread) * (1 + own);
    const double near = std::abs(deviation) - spread;
    const double top = far * most * weight * (1 + growth);
    const double bottom =
        near * weight *
        (near < 0 ? most * (1 + own) * (1 + growth) : least * (1 - own) * (1 - growth));
    // Where a partial product may underflow, the rule's allowance for that is left in doubt.
    const double largest = greater(far, 1) * most_factor * greater(weight, 1);
    const double smallest = lesser(near - shift_doubt / most, 1) * least_factor * lesser(weight, 1);
    const double underflow = smallest < 4 * tiny ? largest * tiny : 0;
    const double radius = underflow + std::abs(bias) * 2 * unit;
    const bool is_mirrored = deviation * gain < 0;
    exact[i] = deviation * scale * gain + bias;
    low[i] = largest < huge / 8 ? bias + (is_mirrored ? -top : bottom) - radius : NAN;
    high[i] = bias + (is_mirrored ? -bottom : top) + radius;
    doubt[i] =
        (top + std::abs(bias) + underflow) * slop + weight * shift_doubt + underflow + flush_doubt;
  }
}

class RowSketch : public Sketch {
 public:
  RowSketch(const Subject& subject, const std::array<const Tensor*, 3>& inputs)
      : rules_(subject.rules), op_(subject.op()), x_(*inputs[0]), length_(x_.shape.back()) {
    if (op_ == "softmax") return;
    eps_ = subject.attributes().real("eps", 1e-5);
    gains_.resize(length_, 1);
    biases_.resize(length_);
    if (inputs[1]) read_values(*inputs[1], 0, length_, gains_.data());
    if (inputs[2]) read_values(*inputs[2], 0, length_, biases_.data());
    rounds_once = inputs[2] != nullptr;
  }

  bool draw(int64_t first, Strip& strip) override {
    strip.resize(length_);
    read_values(x_, first, length_, strip.exact.data());
    if (op_ == "softmax") return draw_softmax(strip, rules_);
    try {
      const std::optional<Normalising> row = normalising(strip.exact.data());
      if (!row || !row->scale.regular) return false;
      draw_norm(strip, *row, gains_.data(), biases_.data(), rounds_once, rules_);
      return true;
    } catch (const Undecided&) {
      return false;
    }
  }

 private:
  [[nodiscard]] std::optional<Normalising> normalising(const double* values) const {
    const auto n = static_cast<double>(length_);
    const Sums sums = sums_around(0.0, values, length_, rules_.tiny);
    if (std::isnan(sums.values.value)) return std::nullopt;
    const auto exact_scale = [&](Ball squares) { return 1 / std::sqrt(squares.value / n + eps_); };
    if (op_ == "rmsnorm") {
      const auto squares = Range<Ball>::between(sums.squares, sums.squares);
      return Normalising{.scale = RowRules::inverse_root(squares, 0.0, length_, eps_, rules_),
                         .exact_scale = exact_scale(sums.squares)};
    }
    const auto centre = RowRules::centre_from(sums.values, sums.magnitudes, 0.0, n, rules_);
    if (!centre) return std::nullopt;
    const Ball squares = sums_around(centre->mean, values, length_, rules_.tiny).squares;
    return Normalising{*centre, 2 * rules_.unit,
                       RowRules::inverse_deviation(squares, centre->error, length_, eps_, rules_),
                       exact_scale(squares)};
  }

  const Arithmetic& rules_;
  std::string_view op_;
  const Tensor& x_;
  int64_t length_;
  double eps_ = 0;
  std::vector<double> gains_, biases_;
};

}  // namespace

std::unique_ptr<Sketch> sketch_rows(const Subject& subject) {
  const std::string_view op = subject.op();
  if (op != "softmax" && op != "layernorm" && op != "rmsnorm") return nullptr;
  const Shape& shape = subject.shape();
  // The rules must have room for a row too, or one verdict would depend on the values.
  if (shape.empty() || subject.input(0).shape() != shape ||
      subject.attributes().axis(shape.size()) + 1 != shape.size() ||
      !subject.has_room_for(8 * static_cast<double>(shape.back())))
    return nullptr;
  std::array<const Tensor*, 3> inputs{};
  for (size_t i = 0; i < subject.node().inputs.size(); ++i) {
    inputs[i] = i == 0 ? subject.input(i).floats() : subject.input(i).floats_along(shape);
    if (!inputs[i]) return nullptr;
  }
  return std::make_unique<RowSketch>(subject, inputs);
}

}  // namespace kerncheck::oracle
