// Follows Elementwise::exp, and `rounded_once` of a sum or a product of two tensors.

#include <algorithm>

#include "oracle/sketches/sketch.hpp"

namespace kerncheck::oracle {
namespace {

// The argument is in `exact`.
KERNCHECK_VECTORISED void draw_exp(Strip& strip, const Arithmetic& rules) {
  const double tiny = rules.tiny, limit = rules.exp_limit, error = rules.elementary;
  double *low = strip.low.data(), *high = strip.high.data();
  double *doubt = strip.doubt.data(), *exact = strip.exact.data();
  const int64_t size = strip.size;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const double value = quick_exp(greater(lesser(ordinary(exact[i], tiny), limit), -limit));
    exact[i] = value;
    low[i] = value * (1 - error);
    high[i] = (value + error * tiny) * (1 + error);
    doubt[i] = high[i] * kSlop;
  }
}

// The operands are in `low` and `high`. With no `sign` they are multiplied, which is exact.
KERNCHECK_VECTORISED void draw_pair(Strip& strip, const Arithmetic& rules, double sign) {
  const double tiny = rules.tiny, wider_unit = rules.wider_unit;
  double *low = strip.low.data(), *high = strip.high.data();
  double *doubt = strip.doubt.data(), *exact = strip.exact.data();
  const int64_t size = strip.size;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const double a = ordinary(low[i], tiny), b = ordinary(high[i], tiny);
    const double value = sign == 0 ? a * b : a + sign * b;
    const double lost =
        std::abs(sum_error(a, sign * b)) + std::abs(static_cast<float>(value) - value);
    const double radius = lost == 0 ? 0 : std::abs(value) * wider_unit;
    exact[i] = value;
    low[i] = value - radius;
    high[i] = value + radius;
    doubt[i] = radius / 2;  // Four roundings.
  }
}

// A tensor of the result's shape, or one number.
void read_operand(const Tensor& tensor, int64_t first, int64_t count, double* into) {
  if (tensor.size() > 1) return read_values(tensor, first, count, into);
  std::fill_n(into, count, tensor.value(0));
}

class ElementwiseSketch : public Sketch {
 public:
  ElementwiseSketch(const Subject& subject, const Tensor* a, const Tensor* b, double sign)
      : rules_(subject.rules), size_(element_count(subject.shape())), a_(a), b_(b), sign_(sign) {
    rounds_once = b != nullptr;
  }

  bool draw(int64_t first, Strip& strip) override {
    strip.resize(std::min(kStripLength, size_ - first));
    read_operand(*a_, first, strip.size, (b_ ? strip.low : strip.exact).data());
    if (b_) read_operand(*b_, first, strip.size, strip.high.data());
    b_ ? draw_pair(strip, rules_, sign_) : draw_exp(strip, rules_);
    return true;
  }

 private:
  const Arithmetic& rules_;
  int64_t size_;
  const Tensor *a_, *b_;
  double sign_;
};

}  // namespace

std::unique_ptr<Sketch> sketch_elementwise(const Subject& subject) {
  const std::string_view op = subject.op();
  if (op != "exp" && op != "add" && op != "sub" && op != "mul") return nullptr;
  std::array<const Tensor*, 2> operands{};
  for (size_t i = 0; i < subject.node().inputs.size(); ++i) {
    operands[i] = subject.input(i).floats();
    if (!operands[i] || (operands[i]->size() != 1 && operands[i]->shape != subject.shape()))
      return nullptr;
  }
  return std::make_unique<ElementwiseSketch>(subject, operands[0], operands[1],
                                             op == "add"   ? 1
                                             : op == "sub" ? -1
                                                           : 0);
}

}  // namespace kerncheck::oracle
