#include <algorithm>
#include <numeric>

#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using Op = std::string_view;
using List = std::vector<int64_t>;

void plain(Draft& d, Op op, size_t x) { d.add(op, {x}); }
void along(Draft& d, Op op, size_t x) { d.add(op, {x}, {{"axis", d.axis(d[x].rank())}}); }
void unsqueeze(Draft& d, Op op, size_t x) { d.add(op, {x}, {{"axis", d.axis(d[x].rank() + 1)}}); }

int64_t divisor_of(Draft& d, int64_t number) {
  List divisors{1};
  for (int64_t i = 2; i <= std::min<int64_t>(number, 16); ++i) {
    if (number % i == 0) divisors.push_back(i);
  }
  return divisors[d.random.below(std::ssize(divisors))];
}

// Merges and splits neighbouring axes, as models do.
void reshape(Draft& d, Op op, size_t x) {
  Shape shape = d[x].shape;
  for (int64_t edits = d.between(1, 3); edits > 0; --edits) {
    if (shape.empty()) shape.push_back(1);
    const auto at = shape.begin() + d.axis(std::ssize(shape));
    if (at + 1 != shape.end() && d.random.one_in(2)) {
      at[1] *= *at;
      shape.erase(at);
    } else {
      const int64_t part = divisor_of(d, *at);
      *at /= part;
      shape.insert(at + d.random.below(2), part);
    }
  }
  if (element_count(shape) == 1 && d.random.one_in(2)) shape.clear();
  d.add(op, {x}, {{"shape", shape}});
}

void transpose(Draft& d, Op op, size_t x) {
  List order(d[x].shape.size());
  std::iota(order.begin(), order.end(), 0);
  require(order.size() > 1);
  for (int64_t swaps = d.random.one_in(2) ? 1 : d.between(2, 6); swaps > 0; --swaps) {
    const int64_t first = d.axis(std::ssize(order));
    std::swap(order[first], order[(first + d.between(1, std::ssize(order) - 1)) % order.size()]);
  }
  d.add(op, {x}, {{"perm", order}});
}

void broadcast(Draft& d, Op op, size_t x) {
  Shape shape = d[x].shape;
  for (int64_t& size : shape) size = size == 1 && !d.random.one_in(3) ? d.extent() : size;
  for (int64_t more = d.between(shape == d[x].shape ? 1 : 0, 2); more > 0; --more)
    shape.insert(shape.begin(), d.extent());
  d.add(op, {x}, {{"shape", shape}});
}

void slice(Draft& d, Op op, size_t x) {
  const int64_t axis = d.axis(d[x].rank());
  const int64_t n = d[x].shape[axis];
  const auto step = d.one_of<int64_t>({1, 1, 1, 1, 2, 3, -1, -2});
  const int64_t low = d.random.one_in(3) ? 0 : d.random.skewed_below(std::max<int64_t>(n, 1));
  const int64_t high =
      d.random.one_in(3) ? n : n - d.random.skewed_below(std::max<int64_t>(n - low, 1));
  const int64_t end = d.random.one_in(30) ? low : high;
  d.add(op, {x},
        {{"axis", axis},
         {"start", step > 0 ? low : end - n - 1},
         {"stop", step > 0 ? end : low - n - 1},
         {"step", step}});
}

void split(Draft& d, Op op, size_t x) {
  const int64_t axis = d.axis(d[x].rank());
  const int64_t parts = divisor_of(d, d[x].shape[axis]);
  require(parts > 1 || d.random.one_in(10));
  d.add(op, {x}, {{"axis", axis}, {"parts", parts}, {"part", d.random.below(parts)}});
}

void join(Draft& d, Op op, size_t x) {
  const bool stacks = op == "stack";
  const int64_t axis = d.axis(d[x].rank() + (stacks ? 1 : 0));
  std::vector parts{x};
  for (auto more = d.one_of({0, 1, 1, 1, 1, 1, 1, 2, 2, 4}); more > 0; --more) {
    Shape shape = d[x].shape;
    if (!stacks && d.random.one_in(3)) shape[axis] = d.extent();
    const size_t part = d.partner(shape, d[x].dtype);
    parts.insert(parts.begin() + d.random.below(std::ssize(parts) + 1), part);
  }
  d.add(op, parts, {{"axis", axis}});
}

void tile(Draft& d, Op op, size_t x) {
  List reps(d[x].shape.size(), 1);
  for (int64_t axes = d.between(1, 2); axes > 0; --axes) {
    const int64_t count = d.random.one_in(40) ? 0 : d.between(2, 3);
    reps[d.axis(std::ssize(reps))] = count;
  }
  d.add(op, {x}, {{"reps", reps}});
}

void repeat(Draft& d, Op op, size_t x) {
  d.add(op, {x}, {{"axis", d.axis(d[x].rank())}, {"count", d.one_of<int64_t>({1, 2, 2, 2, 3, 5})}});
}

void roll(Draft& d, Op op, size_t x) {
  d.add(op, {x}, {{"axis", d.axis(d[x].rank())}, {"shift", d.between(-7, 7)}});
}

void pad(Draft& d, Op op, size_t x) {
  const int64_t least = d.random.one_in(4) ? -2 : 0;
  d.add(op, {x, d.constant({}, d[x].dtype)},
        {{"axis", d.axis(d[x].rank())},
         {"before", d.between(least, 3)},
         {"after", d.between(least, 3)},
         {"between", d.one_of<int64_t>({0, 0, 0, 0, 1, 2})}});
}

void extend(Draft& d, Op op, size_t x) {
  d.add(op, {x},
        {{"axis", d.axis(d[x].rank())},
         {"before", d.between(0, 3)},
         {"after", d.between(0, 3)},
         {"mode", d.one_of({"edge", "reflect", "wrap"})}});
}

// An axis that an index can point into.
int64_t filled_axis(Draft& d, size_t x) {
  const int64_t axis = d.axis(d[x].rank());
  require(d[x].shape[axis] > 0);
  return axis;
}

void window(Draft& d, Op op, size_t x) {
  const int64_t axis = filled_axis(d, x);
  Shape part = d[x].shape;
  if (!d.random.one_in(4)) part[axis] = d.between(1, part[axis]);
  const size_t start = d.setting({}, d.index_dtype());
  if (op == "dynamic_slice") {
    d.add(op, {x, start}, {{"axis", axis}, {"size", part[axis]}});
  } else {
    d.add(op, {x, start, d.partner(part, d[x].dtype)}, {{"axis", axis}});
  }
}

void gather(Draft& d, Op op, size_t x) {
  const int64_t axis = filled_axis(d, x);
  Shape shape(d.one_of({0, 1, 1, 1, 1, 2}));
  for (int64_t& size : shape) size = d.extent();
  const std::string mode = d.one_of({"inside", "inside", "signed", "clip", "wrap", "fill"});
  std::vector inputs{x, d.setting(shape, d.index_dtype())};
  if (mode == "fill") inputs.push_back(d.constant({}, d[x].dtype));
  d.add(op, inputs, {{"axis", axis}, {"mode", mode}});
}

void by_index(Draft& d, Op op, size_t x) {
  const int64_t axis = filled_axis(d, x);
  Shape part = d[x].shape;
  if (!d.random.one_in(3)) part[axis] = d.extent();
  const bool takes = op == "take_along";
  const Shape places = takes || d.random.one_in(3) ? part : Shape{part[axis]};
  std::vector inputs{x, d.setting(places, d.index_dtype())};
  if (!takes) inputs.push_back(d.partner(part, d[x].dtype));
  d.add(op, inputs, {{"axis", axis}});
}

void segment_sum(Draft& d, Op op, size_t x) {
  require(d[x].rank() > 0);
  d.add(op, {x, d.setting({d[x].shape[0]}, d.index_dtype())},
        {{"axis", 0}, {"segments", d.between(1, 6)}});
}

void where(Draft& d, Op op, size_t x) {
  const Shape shape = d[x].shape;
  const auto computed = std::ranges::find_if(d.values, [&](size_t step) {
    return d[step].dtype == DType::boolean && d[step].shape == shape;
  });
  const size_t mask =
      computed != d.values.end() ? *computed : d.setting(d.narrowed(shape), DType::boolean);
  std::vector inputs{mask, x, d.partner(d.narrowed(shape), d[x].dtype)};
  if (d.random.one_in(2)) std::swap(inputs[1], inputs[2]);
  d.add(op, inputs, {}, d[x].dtype);
}

void cast(Draft& d, Op op, size_t x) {
  const DType to = d.dtype();
  require(to != d[x].dtype);
  d.add(op, {x}, {{"to", std::string(info(to).name)}}, to);
}

}  // namespace

void add_movement_recipes(std::vector<Recipe>& recipes) {
  const auto add = [&](std::initializer_list<Op> ops, Recipe::Apply apply, double weight = 2,
                       double tall_weight = 0.5) {
    for (const Op op : ops)
      recipes.push_back({op, apply, Recipe::Takes::anything, weight, tall_weight});
  };
  add({"copy", "diagonal"}, plain);
  add({"reverse", "squeeze"}, along);
  add({"unsqueeze"}, unsqueeze);
  add({"reshape"}, reshape, 3, 2);
  add({"transpose"}, transpose, 3, 3);
  add({"broadcast"}, broadcast);
  add({"slice"}, slice, 3, 2);
  add({"split"}, split, 4);
  add({"concat", "stack"}, join, 3);
  add({"tile"}, tile);
  add({"repeat"}, repeat);
  add({"roll"}, roll);
  add({"pad"}, pad);
  add({"extend"}, extend);
  add({"dynamic_slice", "dynamic_update"}, window);
  add({"gather"}, gather, 4);
  add({"take_along", "scatter"}, by_index);
  add({"where"}, where);
  add({"cast"}, cast, 4);
  recipes.push_back({"scatter_add", by_index, Recipe::Takes::numbers, 2, 0.5});
  recipes.push_back({"segment_sum", segment_sum, Recipe::Takes::numbers, 1, 0.5});
}

}  // namespace kerncheck
