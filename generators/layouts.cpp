#include "generators/layouts.hpp"

#include <array>
#include <numeric>

namespace kerncheck {
namespace {

int64_t draw_padding(int64_t extent, Random& random) {
  const int64_t tile = int64_t{4} << random.below(5);
  const std::array<int64_t, 4> kinds{0, 1, 1 + random.skewed_below(64), tile - extent % tile};
  return kinds[random.below(kinds.size())];
}

// Strides under which an offset along `axis` passes what 32 bits can hold, signed or not.
std::vector<Strides> strides_past_32_bits(const TensorSpec& spec, const Shape& shape,
                                          const std::vector<size_t>& order,
                                          std::vector<int64_t> padding, size_t axis,
                                          Random& random) {
  const int64_t steps = std::max<int64_t>(shape[axis] - 1, 1);
  const int64_t extra = random.below(3) * 16 + random.below(2);
  const int64_t plain = spec.strides_for(shape, order, padding)[axis] - padding[axis];
  const std::array<int64_t, 4> wanted{(int64_t{1} << 32) / steps + 1 + extra,
                                      (int64_t{1} << 31) / steps + 1 + extra,
                                      (int64_t{1} << 31) - 256, (int64_t{1} << 30) + extra};
  std::vector<Strides> result;
  for (auto i = static_cast<size_t>(random.below(wanted.size())); i < wanted.size(); ++i) {
    padding[axis] = std::max<int64_t>(wanted[i] - plain, 0);
    result.push_back(spec.strides_for(shape, order, padding));
  }
  return result;
}

}  // namespace

int64_t draw_start(const TensorSpec& spec, Choices& choices) {
  uint64_t& word = choices.next();
  const int64_t step = spec.start_step();
  const int64_t count = std::max<int64_t>(kBufferAlignment / info(spec.dtype).bytes() / step, 2);
  if (word >= static_cast<uint64_t>(count)) {
    // Kernels often take a faster path when every pointer is aligned, so that must stay common.
    Random random(word);
    word = random.one_in(2) ? 0 : random.skewed_below(count);
  }
  return static_cast<int64_t>(word) * step;
}

void make_starts_alike(const Domain& domain, Case& test) {
  uint64_t seed = 0;
  for (const auto& [name, slice] : test.tensors) seed = 257 * seed + slice.layout.start;
  if (Random(seed).one_in(8)) return;
  std::optional<bool> is_aligned;
  for (const TensorSpec& spec : domain.tensors) {
    int64_t& start = test.tensors.at(spec.name).layout.start;
    const int64_t step = 16 / info(spec.dtype).bytes();
    if (spec.start_step() >= step) continue;
    if (!is_aligned) is_aligned = start % step == 0;
    if (*is_aligned) {
      start -= start % step;
    } else if (start % step == 0) {
      start += spec.start_step();
    }
  }
}

std::vector<Strides> draw_strides(const TensorSpec& spec, const Shape& shape, Choices& choices) {
  const uint64_t kind = choices.pick(8);
  Random random(choices.next());
  const auto free_axes = static_cast<int64_t>(spec.first_dense_axis());
  if (kind < 3 || free_axes == 0) return {};

  if (spec.may_expand && kind < 5) {
    // The gradient of a sum is expanded along every axis, and that of a row's sum along one.
    Strides pattern(shape.size(), 0);
    for (int64_t& stride : pattern) stride = kind == 3 ? 0 : random.below(2);
    pattern[random.below(free_axes)] = 0;
    return {spec.expanded_like(pattern, shape)};
  }
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (random.one_in(2)) {
    for (int64_t i = free_axes; i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
  }
  std::vector<int64_t> padding(shape.size());
  for (int64_t level = 0; level < free_axes; ++level) {
    const bool innermost = level + 1 == std::ssize(shape);
    padding[order[level]] =
        innermost ? random.below(3) : draw_padding(shape[order[level + 1]], random);
  }
  std::vector<Strides> result;
  if (kind == 7) {
    result = strides_past_32_bits(spec, shape, order, padding,
                                  order[random.skewed_below(free_axes)], random);
  }
  result.push_back(spec.strides_for(shape, order, padding));
  return result;
}

}  // namespace kerncheck
