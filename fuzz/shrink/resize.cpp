#include "fuzz/shrink/resize.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "generators/values.hpp"

namespace kerncheck {
namespace {

Strides resized_strides(const TensorSpec& spec, const TensorSlice& old, const Shape& shape,
                        Crop::Strided mode) {
  if (old.is_expanded()) return spec.expanded_like(old.layout.strides, shape);
  AxisNesting nesting(spec, old);
  for (size_t level = spec.first_dense_axis();
       mode != Crop::Strided::keep_padding && level-- > 0;) {
    const size_t axis = nesting.order[level];
    if (nesting.padding[axis] == 0) continue;
    int64_t wanted = old.layout.strides[axis];
    if (const int64_t steps = shape[axis] - 1; mode == Crop::Strided::keep_span && steps > 0) {
      wanted = (wanted * (old.tensor.shape[axis] - 1) + steps - 1) / steps;
    }
    const int64_t now = spec.strides_for(shape, nesting.order, nesting.padding)[axis];
    nesting.padding[axis] += std::max<int64_t>(wanted - now, 0);
  }
  return spec.strides_for(shape, nesting.order, nesting.padding);
}

Tensor cropped(const TensorSpec& spec, const Tensor& old, const Shape& shape, int64_t from) {
  Tensor result = Tensor::zeros(old.dtype, shape);
  const Strides dense = dense_strides(old.shape);
  const int64_t count = result.size();
  const bool has_source = old.size() > 0;
  for (int64_t position = 0; position < count; ++position) {
    int64_t source = 0;
    int64_t rest = position;
    for (size_t axis = shape.size(); has_source && axis-- > 0; rest /= shape[axis]) {
      const int64_t index = rest % shape[axis];
      const int64_t removed =
          index < from ? 0 : std::max<int64_t>(old.shape[axis] - shape[axis], 0);
      source += std::min(index + removed, old.shape[axis] - 1) * dense[axis];
    }
    result.set_bits(position, has_source ? old.bits(source)
                                         : info(spec.dtype).encode(nearest_allowed(spec, 0)));
    // An index may now point past the end of a shorter axis.
    if (spec.range && !spec.allows(result.value(position)))
      result.set_value(position, nearest_allowed(spec, result.value(position)));
  }
  return result;
}

}  // namespace

AxisNesting::AxisNesting(const TensorSpec& spec, const TensorSlice& slice)
    : order(slice.tensor.shape.size()), padding(order.size()) {
  const Strides& strides = slice.layout.strides;
  const Shape& shape = slice.tensor.shape;
  const auto free_axes = static_cast<ptrdiff_t>(spec.first_dense_axis());
  std::iota(order.begin(), order.end(), 0);
  // Where two strides are equal, an axis of size 1 is the inner one.
  const auto reach = [&](size_t axis) {
    return std::tuple(strides[axis], shape[axis] > 1, shape.size() - axis);
  };
  if (!std::is_sorted(strides.begin(), strides.begin() + free_axes, std::greater{})) {
    std::ranges::sort(order.begin(), order.begin() + free_axes, std::greater{}, reach);
  }
  for (ptrdiff_t level = free_axes; level-- > 0;) {
    const size_t axis = order[level];
    padding[axis] =
        std::max<int64_t>(strides[axis] - spec.strides_for(shape, order, padding)[axis], 0);
  }
}

Case resized(const Domain& domain, const Case& test, const Dims& dims, Crop crop) {
  Case result = domain.skeleton(dims);
  // A size that is derived from others may have grown.
  if (domain.refuse_shapes(result)) return test;
  for (const TensorSpec& spec : domain.resolved(result)) {
    const TensorSlice& old = test.tensors.at(spec.name);
    TensorSlice& slice = result.tensors.at(spec.name);
    slice.regime = old.regime;
    slice.layout.start = old.layout.start;
    if (spec.first_dense_axis() > 0)
      slice.layout.strides = resized_strides(spec, old, slice.tensor.shape, crop.strided);
    if (spec.read) slice.tensor = cropped(spec, old.tensor, slice.tensor.shape, crop.from);
    slice.repeat_expanded();
    if (spec.start_rules) spec.start_rules->repair(slice.tensor);
  }
  result.schedule = test.schedule;
  result.variant = test.variant;

  return result;
}

}  // namespace kerncheck
