#include "generators/giant.hpp"

#include <algorithm>
#include <limits>

#include "core/util/error.hpp"
#include "generators/regimes.hpp"
#include "generators/values.hpp"

namespace kerncheck {
namespace {

// A prime, so that an element differs from those 2^31 or 2^32 away, and a row from its neighbours.
constexpr int64_t kPeriod = 4093;
constexpr int64_t kMostOrderedElements = 1 << 21;
// A tensor is aimed this far past a boundary, so that several blocks lie beyond it.
constexpr double kPastBoundary = 1.05;

// Some of the indices then point at the far end of what they index. Those that have an order are
// all moved up alike.
void reach_far_end(const TensorSpec& spec, Tensor& tensor) {
  const double top = nearest_allowed(spec, HUGE_VAL);
  const auto is_sentinel = [&](int64_t i) {
    return std::ranges::count(spec.also, tensor.value(i)) > 0;
  };
  double highest = -HUGE_VAL;
  for (int64_t i = 0; i < tensor.size(); ++i)
    highest = is_sentinel(i) ? highest : std::max(highest, tensor.value(i));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (spec.has_order() && !is_sentinel(i)) tensor.set_value(i, tensor.value(i) + top - highest);
    if (!spec.has_order() && i % 2 == 0) tensor.set_value(i, top);
  }
}

}  // namespace

bool allows_giant_cases(const Domain& domain) {
  Dims tops;
  for (const DimSpec& dim : domain.dims) tops[dim.name] = std::numeric_limits<int64_t>::max();
  Domain plain{.dims = domain.dims, .tensors = domain.tensors};
  std::erase_if(plain.tensors, [](const TensorSpec& spec) { return spec.shape_is_open; });
  double elements = 0;
  for (const auto& [name, slice] : plain.skeleton(tops).tensors)
    elements += static_cast<double>(slice.tensor.size());
  return elements > domain.max_work;
}

int64_t GiantGenerator::turns_in_round() const {
  return 2 * std::ssize(domain_.tensors) + std::ssize(domain_.dims);
}

std::optional<Case> GiantGenerator::shaped(const Dims& wanted) const {
  Case test = domain_.shaped(domain_.nearest_dims(wanted), true);
  return refusal_(test) ? std::nullopt : std::optional(std::move(test));
}

Dims GiantGenerator::usual_sizes() const {
  Dims sizes;
  for (const int64_t size : {256, 32, 4, 1}) {
    for (const DimSpec& dim : domain_.dims) sizes[dim.name] = size;
    if (const auto test = shaped(sizes); test && memory_of(*test) <= 0x1p30) break;
  }
  return sizes;
}

// Takes the least value that is enough, or else the largest that is not refused.
Case GiantGenerator::raise(Case test, const DimSpec& dim,
                           const std::function<bool(const Case&)>& is_enough) const {
  const DimValues values = dim.values(test);
  Dims wanted = test.dims;
  std::optional<Case> enough;
  for (int64_t low = values.rank_of(wanted[dim.name]) + 1, high = values.count(); low < high;) {
    const int64_t middle = low + (high - low) / 2;
    wanted[dim.name] = values[middle];
    std::optional<Case> larger = shaped(wanted);
    if (larger && !is_enough(*larger)) {
      test = std::move(*larger);
      low = middle + 1;
      continue;
    }
    if (larger) enough = std::move(larger);
    high = middle;
  }
  return enough.value_or(test);
}

std::optional<Case> GiantGenerator::grow(const Dims& ordinary, int64_t turn, Random& random) const {
  std::optional<Case> test = shaped(ordinary);
  const int64_t aim = turn % turns_in_round(), tensors = std::ssize(domain_.tensors);
  if (!test) return test;
  if (aim >= 2 * tensors)
    return raise(*test, domain_.dims[aim - 2 * tensors], [](const Case&) { return false; });
  const std::string& name = domain_.tensors[aim % tensors].name;
  // Launchers often multiply only the outermost index in 32 bits, so it is the start of the last
  // row, or of the last sample of a batch, that must pass the boundary.
  const auto size = [&](const Case& of) {
    const Tensor& tensor = of.tensors.at(name).tensor;
    const auto rows = static_cast<double>(tensor.shape.empty() ? 1 : tensor.shape[0]);
    return static_cast<double>(tensor.size()) * (rows > 1 ? (rows - 1) / rows : 0.5);
  };
  // The larger goal comes first. Just past 2^31, no one term of an offset need have wrapped yet.
  const double goal = (aim < tensors ? 0x1p32 : 0x1p31) * kPastBoundary;
  // Outer dimensions tend to be declared first, and raising those keeps each block cheap.
  std::vector<const DimSpec*> order;
  order.reserve(domain_.dims.size());
  for (const DimSpec& dim : domain_.dims) order.push_back(&dim);
  if (turn >= turns_in_round() && !order.empty())
    std::ranges::rotate(order, order.begin() + random.below(std::ssize(order)));
  for (const DimSpec* dim : order) {
    if (size(*test) >= goal) break;
    Case larger = raise(*test, *dim, [&](const Case& of) { return size(of) >= goal; });
    if (larger.tensors.at(name).tensor.size() > test->tensors.at(name).tensor.size())
      test = std::move(larger);
  }
  return test;
}

void GiantGenerator::fill(Case& test) const {
  Random random(0);
  for (const TensorSpec& spec : domain_.resolved(test)) {
    if (!spec.read) continue;
    TensorSlice& slice = test.tensors.at(spec.name);
    if (spec.has_order() && slice.tensor.size() > kMostOrderedElements)
      throw Unsupported("{} is too large to be given an order", spec.name);
    const bool repeats = !spec.has_order() && slice.tensor.size() > kPeriod;
    TensorSlice drawn = repeats ? TensorSlice{{spec.dtype, {kPeriod}}, {0, {1}}} : slice;
    Choices choices({0, random.next(), 0, 0});
    draw_values(spec, drawn, find_regime("normal"), choices);
    const bool is_index =
        !info(spec.dtype).format && (spec.role == Role::index || spec.range_formulas);
    if (is_index && !spec.start_rules && !spec.init) reach_far_end(spec, drawn.tensor);
    slice.tensor.bytes = std::move(drawn.tensor.bytes);
    slice.tensor.period = repeats ? kPeriod : 0;
    slice.regime = drawn.regime;
  }
}

}  // namespace kerncheck
