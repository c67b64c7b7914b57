// The recipes for ops that move, select or convert elements.

#include <algorithm>
#include <numeric>

#include "core/ops/op_def.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using Op = std::string_view;
using List = std::vector<int64_t>;

void plain(ProgramBuilder& builder, Op op, size_t x) { builder.add(op, {x}); }
void along(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, {x}, {{"axis", builder.axis(builder[x].rank())}});
}
void unsqueeze(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, {x}, {{"axis", builder.axis(builder[x].rank() + 1)}});
}

int64_t divisor_of(ProgramBuilder& builder, int64_t number) {
  List divisors{1};
  for (int64_t i = 2; i <= std::min<int64_t>(number, 16); ++i) {
    if (number % i == 0) divisors.push_back(i);
  }
  return divisors[builder.random.below(std::ssize(divisors))];
}

// Merges and splits neighbouring axes, as models do.
void reshape(ProgramBuilder& builder, Op op, size_t x) {
  Shape shape = builder[x].shape;
  for (int64_t edits = builder.between(1, 3); edits > 0; --edits) {
    if (shape.empty()) shape.push_back(1);
    const auto at = shape.begin() + builder.axis(std::ssize(shape));
    if (at + 1 != shape.end() && builder.random.one_in(2)) {
      at[1] *= *at;
      shape.erase(at);
    } else {
      const int64_t part = divisor_of(builder, *at);
      *at /= part;
      shape.insert(at + builder.random.below(2), part);
    }
  }
  if (element_count(shape) == 1 && builder.random.one_in(2)) shape.clear();
  builder.add(op, {x}, {{"shape", shape}});
}

void transpose(ProgramBuilder& builder, Op op, size_t x) {
  List order(builder[x].shape.size());
  std::iota(order.begin(), order.end(), 0);
  require(order.size() > 1);
  for (int64_t swaps = builder.random.one_in(2) ? 1 : builder.between(2, 6); swaps > 0; --swaps) {
    const int64_t first = builder.axis(std::ssize(order));
    std::swap(order[first],
              order[(first + builder.between(1, std::ssize(order) - 1)) % order.size()]);
  }
  builder.add(op, {x}, {{"perm", order}});
}

void broadcast(ProgramBuilder& builder, Op op, size_t x) {
  Shape shape = builder[x].shape;
  for (int64_t& size : shape)
    size = size == 1 && !builder.random.one_in(3) ? builder.extent() : size;
  for (int64_t more = builder.between(shape == builder[x].shape ? 1 : 0, 2); more > 0; --more)
    shape.insert(shape.begin(), builder.extent());
  builder.add(op, {x}, {{"shape", shape}});
}

void slice(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = builder.axis(builder[x].rank());
  const int64_t n = builder[x].shape[axis];
  const auto step = builder.one_of<int64_t>({1, 1, 1, 1, 2, 3, -1, -2});
  const int64_t low =
      builder.random.one_in(3) ? 0 : builder.random.skewed_below(std::max<int64_t>(n, 1));
  const int64_t high =
      builder.random.one_in(3) ? n : n - builder.random.skewed_below(std::max<int64_t>(n - low, 1));
  const int64_t end = builder.random.one_in(30) ? low : high;
  builder.add(op, {x},
              {{"axis", axis},
               {"start", step > 0 ? low : end - n - 1},
               {"stop", step > 0 ? end : low - n - 1},
               {"step", step}});
}

void split(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = builder.axis(builder[x].rank());
  const int64_t parts = divisor_of(builder, builder[x].shape[axis]);
  require(parts > 1 || builder.random.one_in(10));
  builder.add(op, {x}, {{"axis", axis}, {"parts", parts}, {"part", builder.random.below(parts)}});
}

template <bool stacks>
void join(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = builder.axis(builder[x].rank() + (stacks ? 1 : 0));
  std::vector parts{x};
  for (auto more = builder.one_of({0, 1, 1, 1, 1, 1, 1, 2, 2, 4}); more > 0; --more) {
    Shape shape = builder[x].shape;
    if (!stacks && builder.random.one_in(3)) shape[axis] = builder.extent();
    const size_t part = builder.extra_operand(shape, builder[x].dtype);
    parts.insert(parts.begin() + builder.random.below(std::ssize(parts) + 1), part);
  }
  builder.add(op, parts, {{"axis", axis}});
}

void tile(ProgramBuilder& builder, Op op, size_t x) {
  List reps(builder[x].shape.size(), 1);
  for (int64_t axes = builder.between(1, 2); axes > 0; --axes) {
    const int64_t count = builder.random.one_in(40) ? 0 : builder.between(2, 3);
    reps[builder.axis(std::ssize(reps))] = count;
  }
  builder.add(op, {x}, {{"reps", reps}});
}

void repeat(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, {x},
              {{"axis", builder.axis(builder[x].rank())},
               {"count", builder.one_of<int64_t>({1, 2, 2, 2, 3, 5})}});
}

void roll(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, {x},
              {{"axis", builder.axis(builder[x].rank())}, {"shift", builder.between(-7, 7)}});
}

void pad(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t least = builder.random.one_in(4) ? -2 : 0;
  builder.add(op, {x, builder.constant({}, builder[x].dtype)},
              {{"axis", builder.axis(builder[x].rank())},
               {"before", builder.between(least, 3)},
               {"after", builder.between(least, 3)},
               {"between", builder.one_of<int64_t>({0, 0, 0, 0, 1, 2})}});
}

void extend(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, {x},
              {{"axis", builder.axis(builder[x].rank())},
               {"before", builder.between(0, 3)},
               {"after", builder.between(0, 3)},
               {"mode", builder.one_of({"edge", "reflect", "wrap"})}});
}

// An axis that an index can point into.
int64_t filled_axis(ProgramBuilder& builder, size_t x) {
  const int64_t axis = builder.axis(builder[x].rank());
  require(builder[x].shape[axis] > 0);
  return axis;
}

void window(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = filled_axis(builder, x);
  Shape part = builder[x].shape;
  if (!builder.random.one_in(4)) part[axis] = builder.between(1, part[axis]);
  const size_t start = builder.control_leaf({}, builder.index_dtype());
  if (find_op(op).has_attribute("size")) {
    builder.add(op, {x, start}, {{"axis", axis}, {"size", part[axis]}});
  } else {
    builder.add(op, {x, start, builder.extra_operand(part, builder[x].dtype)}, {{"axis", axis}});
  }
}

void gather(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = filled_axis(builder, x);
  Shape shape(builder.one_of({0, 1, 1, 1, 1, 2}));
  for (int64_t& size : shape) size = builder.extent();
  const std::string mode = builder.one_of({"inside", "inside", "signed", "clip", "wrap", "fill"});
  std::vector inputs{x, builder.control_leaf(shape, builder.index_dtype())};
  if (mode == "fill") inputs.push_back(builder.constant({}, builder[x].dtype));
  builder.add(op, inputs, {{"axis", axis}, {"mode", mode}});
}

void by_index(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = filled_axis(builder, x);
  Shape part = builder[x].shape;
  if (!builder.random.one_in(3)) part[axis] = builder.extent();
  const bool has_updates = find_op(op).min_inputs > 2;
  const Shape places = !has_updates || builder.random.one_in(3) ? part : Shape{part[axis]};
  std::vector inputs{x, builder.control_leaf(places, builder.index_dtype())};
  if (has_updates) inputs.push_back(builder.extra_operand(part, builder[x].dtype));
  builder.add(op, inputs, {{"axis", axis}});
}

void segment_sum(ProgramBuilder& builder, Op op, size_t x) {
  require(builder[x].rank() > 0);
  builder.add(op, {x, builder.control_leaf({builder[x].shape[0]}, builder.index_dtype())},
              {{"axis", 0}, {"segments", builder.between(1, 6)}});
}

void where(ProgramBuilder& builder, Op op, size_t x) {
  const Shape shape = builder[x].shape;
  const auto computed = std::ranges::find_if(builder.values, [&](size_t step) {
    return builder[step].dtype == DType::boolean && builder[step].shape == shape;
  });
  const size_t mask = computed != builder.values.end()
                          ? *computed
                          : builder.control_leaf(builder.broadcastable_to(shape), DType::boolean);
  std::vector inputs{mask, x,
                     builder.extra_operand(builder.broadcastable_to(shape), builder[x].dtype)};
  if (builder.random.one_in(2)) std::swap(inputs[1], inputs[2]);
  builder.add(op, inputs, {}, builder[x].dtype);
}

void cast(ProgramBuilder& builder, Op op, size_t x) {
  const DType to = builder.dtype();
  require(to != builder[x].dtype);
  builder.add(op, {x}, {{"to", std::string(info(to).name)}}, to);
}

}  // namespace

void add_movement_recipes(std::vector<OpRecipe>& recipes) {
  const auto add = [&](std::initializer_list<Op> ops, OpRecipe::Apply apply, double weight = 2,
                       double tall_weight = 0.5) {
    for (const Op op : ops)
      recipes.push_back({op, apply, OpRecipe::Takes::anything, weight, tall_weight});
  };
  add({"copy", "diagonal"}, plain);
  add({"reverse", "squeeze"}, along);
  add({"unsqueeze"}, unsqueeze);
  add({"reshape"}, reshape, 3, 2);
  add({"transpose"}, transpose, 3, 3);
  add({"broadcast"}, broadcast);
  add({"slice"}, slice, 3, 2);
  add({"split"}, split, 4);
  add({"concat"}, join<false>, 3);
  add({"stack"}, join<true>, 3);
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
  recipes.push_back({"scatter_add", by_index, OpRecipe::Takes::numbers, 2, 0.5});
  recipes.push_back({"segment_sum", segment_sum, OpRecipe::Takes::numbers, 1, 0.5});
}

}  // namespace kerncheck
