#include "oracle/sketches/sketch.hpp"

namespace kerncheck::oracle {

const Tensor* Subject::floats() const {
  const Tensor* tensor = node().op ? nullptr : node().contents(problem.test);
  return tensor && info(tensor->dtype).format && tensor->dtype != DType::f64 ? tensor : nullptr;
}

const Tensor* Subject::floats_along(const Shape& whole) const {
  const bool fits = !shape().empty() && !whole.empty() && shape().back() == whole.back() &&
                    element_count(shape()) == whole.back();
  return fits ? floats() : nullptr;
}

std::unique_ptr<Sketch> Sketch::of(const Problem& problem, size_t node, const Arithmetic& rules,
                                   double memory) {
  const Subject subject{problem, node, rules, memory};
  if (*rules.format != kF32 || rules.reorders || element_count(subject.shape()) == 0)
    return nullptr;
  for (const auto attempt : {sketch_product, sketch_rows, sketch_elementwise}) {
    if (auto sketch = attempt(subject)) return sketch;
  }
  return nullptr;
}

}  // namespace kerncheck::oracle
