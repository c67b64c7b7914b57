#include "generators/discrete.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/util/error.hpp"
#include "generators/values.hpp"

namespace kerncheck {
namespace {

double any_index(const DiscreteRegime::Row& row, Random& random) {
  return std::min(row.low + std::floor(random.uniform() * (row.high - row.low + 1)), row.high);
}

void pinned_ends(const DiscreteRegime::Row& row, Random& random) {
  for (double& value : row.values) value = any_index(row, random);
  for (const double end : {row.low, row.high})
    row.values[random.below(std::ssize(row.values))] = end;
}

// Once sorted, these are segments with empty ones between them.
void repeats(const DiscreteRegime::Row& row, Random& random) {
  const std::array few{any_index(row, random), any_index(row, random),
                       random.one_in(2) ? row.low : row.high};
  const int64_t kinds = 1 + random.below(few.size());
  for (double& value : row.values) value = few[random.below(kinds)];
}

void cycle(const DiscreteRegime::Row& row, Random& random) {
  const bool falls = random.one_in(2);
  for (double count = 0; double& value : row.values) {
    const double step = std::fmod(count++, row.high - row.low + 1);
    value = falls ? row.high - step : row.low + step;
  }
}

template <class Keeps>
void mask(const DiscreteRegime::Row& row, Keeps&& keeps) {
  for (int64_t i = 0; double& value : row.values) value = keeps(i++) ? row.high : row.low;
}

void random_mask(const DiscreteRegime::Row& row, Random& random) {
  const double share = std::array{0.5, 0.1, 0.9, 1.0}[random.below(4)];
  mask(row, [&](int64_t) { return random.uniform() < share; });
}

void causal_mask(const DiscreteRegime::Row& row, Random& /*random*/) {
  mask(row, [&](int64_t i) { return i <= row.number; });
}

void padding_mask(const DiscreteRegime::Row& row, Random& random) {
  const int64_t edge = random.below(std::ssize(row.values) + 1);
  const bool leads = random.one_in(2);
  mask(row, [&](int64_t i) { return (i < edge) != leads; });
}

void powers_of_two(const DiscreteRegime::Row& row, Random& random) {
  for (double& value : row.values) value = std::ldexp(1.0, static_cast<int>(random.below(6)) - 4);
}

void any_scales(const DiscreteRegime::Row& row, Random& random) {
  for (double& value : row.values) value = std::exp2(10 * random.uniform() - 8);
}

constexpr std::array<DiscreteRegime, 8> kDiscreteRegimes{{
    {Role::index, "pinned-ends", "an index off by one", pinned_ends},
    {Role::index, "repeats", "lost duplicates, empty segments", repeats},
    {Role::index, "cycle", "a misplaced element", cycle},
    {Role::mask, "random-mask", "a mask that is ignored or misread", random_mask},
    {Role::mask, "causal-mask", "a skipped tile that was not all masked", causal_mask},
    {Role::mask, "padding-mask", "a leading tile or a whole row that is masked", padding_mask},
    {Role::scale, "exact-scales", "a wrong tie rule", powers_of_two},
    {Role::scale, "any-scales", "the scale of another channel or block", any_scales},
}};

}  // namespace

std::span<const DiscreteRegime> all_discrete_regimes() { return kDiscreteRegimes; }

const DiscreteRegime* draw_discrete_regime(const TensorSpec& spec, Random& random) {
  const bool is_float = info(spec.dtype).format != nullptr;
  Role role = spec.dtype == DType::boolean ? Role::mask : spec.role;
  if (role == Role::values && !is_float && spec.range && random.one_in(2)) role = Role::index;
  if (role == Role::values || (role == Role::mask && is_float && random.one_in(2))) return nullptr;
  const auto* first = std::ranges::find(kDiscreteRegimes, role, &DiscreteRegime::role);
  return first + random.below(std::ranges::count(kDiscreteRegimes, role, &DiscreteRegime::role));
}

void put_in_order(const TensorSpec& spec, Tensor& tensor) {
  if (!(spec.sorted || spec.unique) || tensor.shape.empty()) return;
  const double low = nearest_allowed(spec, -HUGE_VAL);
  const double high = std::min(nearest_allowed(spec, HUGE_VAL), 0x1p53);
  std::vector<double> row(tensor.shape.back());
  if (spec.unique && high - low + 1 < static_cast<double>(row.size())) {
    throw InputError("{}: {} is unique, but has {} elements and only {} values to choose from",
                     spec.where, spec.name, row.size(), high - low + 1);
  }
  for (int64_t first = 0; first < tensor.size(); first += std::ssize(row)) {
    std::set<double> used;
    double spare = std::max(low, -0x1p53);
    for (int64_t i = 0; double& value : row) {
      value = tensor.value(first + i++);
      while (spec.unique && !used.insert(value).second) value = spare++;
    }
    if (spec.sorted) std::ranges::sort(row);
    for (int64_t i = 0; const double value : row) tensor.set_value(first + i++, value);
  }
}

}  // namespace kerncheck
