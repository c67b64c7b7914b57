#include "core/tensor/shape.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

int64_t saturating_product(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

}  // namespace

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count = saturating_product(count, extent);
  return count;
}

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = saturating_product(stride, std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

std::vector<int64_t> coordinates(const Shape& shape, int64_t position) {
  std::vector<int64_t> result(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    result[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return result;
}

std::string bracketed(const std::vector<int64_t>& values) { return "[" + join(values) + "]"; }

std::vector<int64_t> IndexMap::positions() const {
  std::vector<int64_t> result(element_count(shape), offset);
  if (result.empty()) return result;
  int64_t filled = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t i = filled; i < filled * shape[axis]; ++i) {
      result[i] = result[i - filled] + strides[axis];
    }
    filled *= shape[axis];
  }
  return result;
}

IndexMap IndexMap::merged() const {
  IndexMap result{.offset = offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!result.shape.empty() && result.strides.back() == strides[axis] * shape[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result;
}

Rows::Rows(Shape shape, size_t axis) : length(std::exchange(shape[axis], 1)) {
  count = element_count(shape);
  step = dense_strides(shape)[axis];
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& extent = result[a.size() - b.size() + axis];
    if (extent == 1) extent = b[axis];
    if (extent != b[axis] && b[axis] != 1) {
      throw InputError("shapes {} and {} do not broadcast", bracketed(a), bracketed(b));
    }
  }
  return result;
}

IndexMap broadcast_map(const Shape& from, const Shape& to) {
  IndexMap map{to, Strides(to.size(), 0)};
  const Strides dense = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) map.strides[to.size() - from.size() + axis] = dense[axis];
  }
  return map;
}

}  // namespace kerncheck
