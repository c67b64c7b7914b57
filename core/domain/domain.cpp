#include "core/domain/domain.hpp"

#include <algorithm>
#include <cmath>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

constexpr int64_t kMaxDimension = int64_t{1} << 61;

int64_t round_up(int64_t value, int64_t step) {
  const int64_t rest = value % step;
  return value - rest + (rest > 0 ? step : 0);
}

Shape shape_of(const TensorSpec& spec, const Case& test) {
  Shape shape;
  try {
    for (const SyntaxNode& extent : spec.shape) {
      shape.push_back(evaluate_integer(extent, test));
      if (shape.back() < 0) throw InputError("a size is negative with {}", describe(test.dims));
    }
  } catch (const InputError& error) {
    throw InputError("{}: shape of {}: {}", spec.where, spec.name, error.what());
  }
  return shape;
}

Strides plainest_strides(const TensorSpec& spec, const Shape& shape, const Case& test) {
  if (spec.strides != StrideKind::fixed) return spec.strides_for(shape);
  return in_context(fmt::format("{}: strides of {}", spec.where, spec.name), [&] {
    Strides strides;
    for (const SyntaxNode& stride : spec.fixed_strides)
      strides.push_back(evaluate_integer(stride, test));
    return strides;
  });
}

std::optional<std::string> refuse_layout(const TensorSpec& spec, const Case& test) {
  const TensorSlice& slice = test.tensors.at(spec.name);
  const auto& [start, strides] = slice.layout;
  if (start < 0 || start > int64_t{1} << 20 || start % spec.start_step() != 0) {
    return fmt::format("{} cannot start at element {}", spec.name, start);
  }
  const Strides plain = plainest_strides(spec, slice.tensor.shape, test);
  bool allowed = true;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    allowed &= axis >= spec.first_dense_axis() ? strides[axis] == plain[axis]
                                               : strides[axis] >= (spec.may_expand ? 0 : 1) &&
                                                     strides[axis] % spec.stride_multiple_of == 0;
  }
  const int64_t max_span = std::min(spec.max_span, kMaxSpanBytes / info(spec.dtype).bytes());
  if (!allowed || !slice.view().is_nested() || slice.view().span() > max_span) {
    return fmt::format("{} cannot have strides {}", spec.name, bracketed(strides));
  }
  return std::nullopt;
}

// Asked before a reference is traced, which may take memory in proportion.
bool is_too_large(const Domain& domain, const Case& test) {
  if (test.is_giant) return memory_of(test) > kMaxGiantBytes;
  double elements = 0;
  for (const auto& [name, slice] : test.tensors)
    elements += static_cast<double>(slice.tensor.size());
  return elements > std::min(domain.max_work, kMaxCaseElements);
}

}  // namespace

DimValues::DimValues(int64_t low, int64_t high, int64_t step) : step_(step) {
  if (low < -kMaxDimension || high > kMaxDimension || step > kMaxDimension) {
    throw InputError("a dimension must lie within 2^61 of zero");
  }
  first_ = round_up(std::min(low, kMaxDimension + 1), step);
  if (first_ > high) {
    throw InputError("the range [{}, {}] holds no {}", low, high,
                     step == 1 ? "value" : fmt::format("multiple of {}", step));
  }
  count_ = (high - first_) / step + 1;
}

DimValues::DimValues(std::vector<int64_t> listed)
    : listed_(std::move(listed)), count_(std::ssize(listed_)) {
  std::ranges::sort(listed_);
}

int64_t DimValues::operator[](int64_t rank) const {
  return listed_.empty() ? first_ + rank * step_ : listed_[rank];
}

int64_t DimValues::rank_of(int64_t value) const {
  value = std::clamp(value, (*this)[0], back());
  if (listed_.empty()) return (value - first_) / step_;
  return std::ranges::upper_bound(listed_, value) - listed_.begin() - 1;
}

DimValues DimSpec::values(const Case& earlier) const {
  if (!one_of.empty()) return DimValues(one_of);
  try {
    return {evaluate_integer(low, earlier), evaluate_integer(high, earlier), multiple_of};
  } catch (const InputError& error) {
    throw InputError("{}: dimension {}: {}", where, name, error.what());
  }
}

int64_t TensorSpec::start_step() const { return std::max<int64_t>(align / info(dtype).bytes(), 1); }

size_t TensorSpec::first_dense_axis() const {
  if (strides == StrideKind::contiguous || strides == StrideKind::fixed || shape.empty()) return 0;
  return strides == StrideKind::rows ? shape.size() - 1 : shape.size();
}

bool TensorSpec::allows(double value) const {
  if (init) return value == info(dtype).decode(info(dtype).encode(*init));
  if (std::ranges::count(also, value) > 0) return true;
  if (finite && !std::isfinite(value)) return false;
  if ((sorted || unique) && std::isnan(value)) return false;
  return !range || (value >= range->first && value <= range->second);
}

Strides TensorSpec::strides_for(const Shape& extents, const std::vector<size_t>& order,
                                const std::vector<int64_t>& padding) const {
  Strides result(extents.size());
  int64_t reach = 1;
  for (size_t level = extents.size(); level-- > 0;) {
    const size_t axis = order.empty() ? level : order[level];
    if (axis < first_dense_axis()) {
      reach = round_up(reach + (padding.empty() ? 0 : padding[axis]), stride_multiple_of);
    }
    result[axis] = reach;
    reach = std::min(element_count({reach, std::max<int64_t>(extents[axis], 1)}), kMaxDimension);
  }
  return result;
}

Strides TensorSpec::expanded_like(const Strides& pattern, Shape extents) const {
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (pattern[axis] == 0) extents[axis] = 1;
  }
  Strides result = strides_for(extents);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (pattern[axis] == 0) result[axis] = 0;
  }
  return result;
}

std::shared_ptr<const Graph> Domain::graph_for(const Case& test) const {
  return tracer ? tracer(test) : std::shared_ptr<const Graph>(std::shared_ptr<void>(), &graph);
}

double Domain::work(const Case& test) const { return bind(*graph_for(test), test).work; }

Dims Domain::nearest_dims(const Dims& wanted) const {
  Case test;
  for (const DimSpec& dim : dims) {
    const DimValues values = dim.values(test);
    const auto wish = wanted.find(dim.name);
    test.dims[dim.name] = wish == wanted.end() ? values[0] : values.nearest_below(wish->second);
  }
  return std::move(test.dims);
}

Case Domain::shaped(Dims sizes, bool is_giant) const {
  Case test{.dims = std::move(sizes), .is_giant = is_giant};
  const auto set_shape = [&](const TensorSpec& spec, const Shape& shape) {
    Strides strides = plainest_strides(spec, shape, test);
    test.tensors[spec.name] = {{spec.dtype, shape}, {0, std::move(strides)}};
  };
  for (const TensorSpec& spec : tensors) set_shape(spec, shape_of(spec, test));
  if (std::ranges::none_of(tensors, &TensorSpec::shape_is_open) || is_too_large(*this, test))
    return test;
  const auto own = graph_for(test);
  const ShapeBinding binding = bind_inputs(*own, test);
  for (const TensorSpec& spec : tensors) {
    if (spec.shape_is_open) set_shape(spec, binding.shapes[own->outputs.at(spec.name)]);
  }
  return test;
}

Case Domain::skeleton(const Dims& wanted) const { return shaped(nearest_dims(wanted)); }

void Domain::require_same_names(const Case& test) const {
  const auto has_dim = [&](const DimSpec& dim) { return test.dims.contains(dim.name); };
  if (test.dims.size() != dims.size() || !std::ranges::all_of(dims, has_dim)) {
    throw InputError("the case has dimensions {}, but the target has {}",
                     join(test.dims, ", ", &Dims::value_type::first),
                     join(dims, ", ", &DimSpec::name));
  }
  for (const TensorSpec& spec : tensors) {
    const auto slice = test.tensors.find(spec.name);
    if (slice == test.tensors.end() || slice->second.tensor.dtype != spec.dtype ||
        (!spec.shape_is_open && slice->second.tensor.shape.size() != spec.shape.size())) {
      throw InputError("the case has no tensor {} of dtype {} and rank {}", spec.name,
                       info(spec.dtype).name, spec.shape.size());
    }
  }
}

std::optional<std::string> Domain::refuse_shapes(const Case& test) const {
  for (const DimSpec& dim : dims) {
    const int64_t value = test.dims.at(dim.name);
    if (dim.values(test).nearest_below(value) != value) {
      return fmt::format("{} cannot be {}", dim.name, value);
    }
  }
  for (const TensorSpec& spec : tensors) {
    const TensorSlice& slice = test.tensors.at(spec.name);
    if (!spec.shape_is_open && slice.tensor.shape != shape_of(spec, test)) {
      return fmt::format("{} cannot have shape {}", spec.name, bracketed(slice.tensor.shape));
    }
    if (auto reason = refuse_layout(spec, test)) return reason;
  }
  if (test.is_giant) {
    if (!is_too_large(*this, test)) return refuse_slice_starts(test);
    return fmt::format("a giant case may stand for at most {} GiB", kMaxGiantBytes / 0x1p30);
  }
  if (is_too_large(*this, test)) {
    return fmt::format("a case may involve at most {} elements",
                       std::min(max_work, kMaxCaseElements));
  }
  if (work(test) > max_work)
    return fmt::format("a case may involve at most {} elements and products", max_work);
  return refuse_slice_starts(test);
}

}  // namespace kerncheck
