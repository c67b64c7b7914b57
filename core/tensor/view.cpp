#include "core/tensor/view.hpp"

#include <algorithm>
#include <limits>

namespace kerncheck {

View::View(const Shape& shape, const Strides& strides) {
  if (element_count(shape) == 0) return;
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (outer_.empty() && strides[axis] == dense && run_length_ == dense) {
      run_length_ = element_count({dense, shape[axis]});
    } else if (strides[axis] != 0) {  // Along an expanded axis, the first element stands for all.
      outer_.push_back({strides[axis], shape[axis], dense});
    }
    dense = element_count({dense, shape[axis]});
  }
  std::ranges::sort(outer_, {}, &Axis::stride);
  span_ = run_length_;
  for (const Axis& axis : outer_) {
    nested_ = nested_ && axis.stride >= span_;
    if (__builtin_add_overflow(span_, element_count({axis.stride, axis.extent - 1}), &span_)) {
      span_ = std::numeric_limits<int64_t>::max();
    }
  }
  std::ranges::reverse(outer_);
}

std::optional<View::Run> View::run_at(int64_t offset) const {
  if (offset < 0 || offset >= span_) return std::nullopt;
  int64_t rest = offset;
  int64_t position = 0;
  for (const Axis& axis : outer_) {
    const int64_t index = rest / axis.stride;
    if (index >= axis.extent) return std::nullopt;
    rest -= index * axis.stride;
    position += index * axis.dense_stride;
  }
  if (rest >= run_length_) return std::nullopt;
  return Run{offset - rest, position, run_length_};
}

}  // namespace kerncheck
