#include "generators/values.hpp"

#include <cmath>

#include "core/util/error.hpp"
#include "generators/discrete.hpp"
#include "generators/regimes.hpp"
#include "generators/slice_starts.hpp"

namespace kerncheck {
namespace {

// Row-major positions, reordered so that rows run along `axis`.
std::vector<int64_t> along_axis(const Shape& shape, size_t axis) {
  IndexMap map{shape, dense_strides(shape)};
  if (!shape.empty()) {
    std::swap(map.shape[axis], map.shape.back());
    std::swap(map.strides[axis], map.strides.back());
  }
  return map.positions();
}

// A finite value stays finite, and one that the spec rules out is drawn again from its range.
uint64_t fitted(const TensorSpec& spec, const DTypeInfo& type, double value, Random& random) {
  if (spec.init) return type.encode(*spec.init);
  if (!type.is_signed) value = std::abs(value);
  uint64_t bits = type.encode(value);
  const double stored = type.decode(bits);
  if (std::isfinite(value) && !std::isfinite(stored)) value = std::copysign(type.highest(), value);
  if (std::isfinite(stored) == std::isfinite(value) && spec.allows(stored)) return bits;
  if (spec.range && !spec.allows(value) && !random.one_in(8)) {
    const double share = random.uniform();
    value =
        nearest_allowed(spec, -HUGE_VAL) * (1 - share) + nearest_allowed(spec, HUGE_VAL) * share;
  }
  return type.encode(nearest_allowed(spec, value));
}

// For a mask, what hides an element and what keeps it.
std::pair<double, double> pattern_ends(const TensorSpec& spec, const DiscreteRegime& pattern) {
  if (pattern.role != Role::mask)
    return {nearest_allowed(spec, -HUGE_VAL), nearest_allowed(spec, HUGE_VAL)};
  return info(spec.dtype).format ? std::pair(-HUGE_VAL, 0.0) : std::pair(0.0, 1.0);
}

}  // namespace

double nearest_allowed(const TensorSpec& spec, double value) {
  const DTypeInfo& type = info(spec.dtype);
  if (spec.init) return type.decode(type.encode(*spec.init));
  double low = type.lowest();
  double high = type.highest();
  if (spec.range) {
    const auto [from, to] = *spec.range;
    low = std::max(low, type.format ? type.format->round(from, Rounding::up) : std::ceil(from));
    high = std::min(high, type.format ? type.format->round(to, Rounding::down) : std::floor(to));
  }
  if (low > high)
    throw InputError("{}: the range of {} holds no {} value", spec.where, spec.name, type.name);
  return type.decode(type.encode(std::clamp(std::isnan(value) ? 0 : value, low, high)));
}

void draw_values(const TensorSpec& spec, TensorSlice& slice, size_t shared_regime,
                 Choices& choices) {
  const auto regimes = all_regimes();
  const size_t own = choices.pick(2 * regimes.size());
  const Regime& regime = regimes[own < regimes.size() ? shared_regime : own - regimes.size()];
  Random random(choices.next());
  const uint64_t place = choices.next();
  const uint64_t planted = choices.next();

  const DTypeInfo& type = info(spec.dtype);
  Tensor& tensor = slice.tensor = Tensor::zeros(spec.dtype, slice.tensor.shape);
  if (spec.start_rules && tensor.size() > 0) {
    slice.regime = draw_slice_starts(*spec.start_rules, tensor, random);
    return;
  }
  const DiscreteRegime* pattern = draw_discrete_regime(spec, random);
  slice.regime = pattern ? pattern->name : regime.name;
  if (spec.init) slice.regime.clear();
  if (tensor.size() == 0) return;
  const Shape& shape = tensor.shape;
  const size_t axis = !shape.empty() && !pattern && random.one_in(4)
                          ? random.below(std::ssize(shape))
                          : shape.size() - 1;
  const std::vector<int64_t> positions = along_axis(shape, axis);
  std::vector<double> row(shape.empty() ? 1 : shape[axis]);
  for (size_t done = 0; done < positions.size(); done += row.size()) {
    if (pattern) {
      const int64_t number = shape.size() < 2
                                 ? std::ssize(row) / 2
                                 : static_cast<int64_t>(done / row.size()) % shape.end()[-2];
      const auto [low, high] = pattern_ends(spec, *pattern);
      pattern->fill({row, number, low, high}, random);
    } else {
      regime.fill(row, random, type);
    }
    for (size_t i = 0; i < row.size(); ++i) {
      tensor.set_bits(positions[done + i], fitted(spec, type, row[i], random));
    }
  }
  // A word of 32 bits is one element's value, so that a comparison hint can name a value too.
  if (const auto word = static_cast<int64_t>(planted);
      word != 0 && std::abs(word >> 1) < int64_t{1} << 31) {
    const double value = type.format ? kF32.decode(planted) : static_cast<double>(word);
    tensor.set_bits(static_cast<int64_t>(place % positions.size()),
                    fitted(spec, type, value, random));
  }
  for (int64_t i = 0, rarity = spec.also.empty() ? 0 : 2 * random.below(3);
       rarity > 0 && i < tensor.size(); ++i) {
    if (random.one_in(rarity)) tensor.set_value(i, spec.also[random.below(std::ssize(spec.also))]);
  }
  put_in_order(spec, tensor);
  slice.repeat_expanded();
}

}  // namespace kerncheck
