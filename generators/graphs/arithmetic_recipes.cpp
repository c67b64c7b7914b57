// The recipes for ops that compute, and the table of all recipes.

#include <algorithm>

#include "core/ops/op_def.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using Op = std::string_view;
using List = std::vector<int64_t>;
using Takes = OpRecipe::Takes;

void unary(ProgramBuilder& builder, Op op, size_t x) { builder.add(op, {x}); }

void gelu(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, {x}, {{"approximate", builder.one_of({"none", "tanh"})}});
}

std::vector<size_t> with_extra_operand(ProgramBuilder& builder, size_t x) {
  std::vector inputs{
      x, builder.extra_operand(builder.broadcastable_to(builder[x].shape), builder[x].dtype)};
  if (builder.random.one_in(3)) std::swap(inputs[0], inputs[1]);
  return inputs;
}

void binary(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, with_extra_operand(builder, x));
}
void compare(ProgramBuilder& builder, Op op, size_t x) {
  builder.add(op, with_extra_operand(builder, x), {}, DType::boolean);
}

// An integer divisor has a leaf to itself, which is never zero.
void divide(ProgramBuilder& builder, Op op, size_t x) {
  if (info(builder[x].dtype).format) return binary(builder, op, x);
  builder.add(
      op, {x, builder.control_leaf(builder.broadcastable_to(builder[x].shape), builder[x].dtype)});
}

void clamp(ProgramBuilder& builder, Op op, size_t x) {
  const Shape ends =
      builder.random.one_in(2) ? Shape{} : builder.broadcastable_to(builder[x].shape);
  builder.add(op, {x, builder.extra_operand(ends, builder[x].dtype),
                   builder.extra_operand(ends, builder[x].dtype)});
}

// Draws an axis for the op to work along, which is empty only if the op has a result for that.
int64_t row_axis(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = builder.axis(builder[x].rank());
  require(find_op(op).takes_empty_rows || builder[x].shape[axis] > 0);
  return axis;
}

DType result_of(ProgramBuilder& builder, Op op, size_t x) {
  return find_op(op).route == Route::index ? builder.index_dtype() : builder[x].dtype;
}

void reduce(ProgramBuilder& builder, Op op, size_t x) {
  const StepOptions options{{"axis", row_axis(builder, op, x)},
                            {"keepdims", builder.random.below(3) / 2}};
  builder.add(op, {x}, options, result_of(builder, op, x));
}

// The oracle works out a whole row at once. If long rows are read in turn and do not all fit in its
// memory, it does so again for every element.
void require_few_rows(const Step& x, int64_t axis) {
  require(element_count(x.shape) <= std::max<int64_t>(1 << 15, x.shape[axis]));
}

void by_row(ProgramBuilder& builder, Op op, size_t x) {
  const int64_t axis = row_axis(builder, op, x);
  require_few_rows(builder[x], axis);
  StepOptions options{{"axis", axis}};
  const OpDef& def = find_op(op);
  if (def.has_attribute("exclusive")) options["exclusive"] = builder.random.below(4) / 3;
  if (def.has_attribute("descending")) options["descending"] = builder.random.below(2);
  if (def.has_attribute("k"))
    options["k"] = 1 + builder.random.skewed_below(builder[x].shape[axis]);
  builder.add(op, {x}, options, result_of(builder, op, x));
}

void normalise(ProgramBuilder& builder, Op op, size_t x) {
  require(builder[x].rank() > 0 && builder[x].shape.back() > 0);
  require_few_rows(builder[x], builder[x].rank() - 1);
  std::vector inputs{x};
  const auto most_inputs = static_cast<int64_t>(find_op(op).max_inputs);
  for (int64_t more = builder.between(0, most_inputs - 1); more > 0; --more)
    inputs.push_back(builder.extra_operand({builder[x].shape.back()}, builder[x].dtype));
  builder.add(op, inputs);
}

void matmul(ProgramBuilder& builder, Op op, size_t x) {
  const Shape own = builder[x].shape;
  require(!own.empty());
  const int64_t outer = std::min<int64_t>(std::ssize(own), 2);
  // The bounds on a long sum are wide, so the shorter axis is summed more often.
  const bool is_left =
      builder.random.one_in(3) ? builder.random.one_in(2) : own.back() <= own.end()[-outer];
  const int64_t inner = is_left ? own.back() : own.end()[-outer];
  Shape other{inner};
  if (!builder.random.one_in(8)) {
    other = builder.random.one_in(2) ? Shape{}
                                     : builder.broadcastable_to({own.begin(), own.end() - outer});
    const int64_t free = builder.extent();
    other.insert(other.end(), {is_left ? inner : free, is_left ? free : inner});
  }
  const size_t y = builder.extra_operand(other, builder[x].dtype);
  builder.add(op, {is_left ? x : y, is_left ? y : x});
}

void conv(ProgramBuilder& builder, Op op, size_t x) {
  const Shape own = builder[x].shape;
  require(own.size() >= 3 && own.size() <= 5 && element_count(own) > 0);
  const auto groups = builder.one_of<int64_t>({1, 1, own[1], 2});
  Shape filter{groups * builder.between(1, 3), own[1] / groups};
  List stride;
  List padding;
  List dilation;
  for (size_t axis = 2; axis < own.size(); ++axis) {
    filter.push_back(builder.between(1, std::min<int64_t>(own[axis] + 1, 3)));
    stride.push_back(builder.one_of({1, 1, 2, 3}));
    padding.push_back(builder.one_of({0, 0, 1, 2}));
    dilation.push_back(builder.one_of({1, 1, 1, 2}));
  }
  std::vector inputs{x, builder.extra_operand(filter, builder[x].dtype)};
  if (builder.random.one_in(2))
    inputs.push_back(builder.extra_operand({filter[0]}, builder[x].dtype));
  builder.add(
      op, inputs,
      {{"stride", stride}, {"padding", padding}, {"dilation", dilation}, {"groups", groups}});
}

void attention(ProgramBuilder& builder, Op op, size_t x) {
  Shape keys = builder[x].shape;
  require(keys.size() >= 2 && keys.size() <= 4 && element_count(keys) > 0);
  if (builder.random.one_in(2)) keys.end()[-2] = std::max<int64_t>(builder.extent(), 1);
  builder.add(op,
              {x, builder.extra_operand(keys, builder[x].dtype),
               builder.extra_operand(keys, builder[x].dtype)},
              {{"causal", builder.random.below(2)}});
}

DType code_dtype(ProgramBuilder& builder) {
  using enum DType;
  return builder.one_of({i8, i8, i8, i8, u8, u8, u8, i4, u4, i16, u16, f8e4m3fn, f8e5m2});
}

// Per tensor, per channel or per block; with a zero point or without.
void quantization(ProgramBuilder& builder, Op op, size_t x) {
  const OpDef& def = find_op(op);
  const bool decodes = !def.has_attribute("to");
  const DType codes = decodes ? builder[x].dtype : code_dtype(builder);
  const DType real = decodes ? DType::f32 : builder[x].dtype;
  StepOptions options;
  Shape scales;
  if (!decodes) options["to"] = std::string(info(codes).name);
  if (const size_t grain = weighted({5, 3, 2}, builder.random); grain > 0) {
    const int64_t axis = row_axis(builder, op, x);
    const auto block = builder.one_of<int64_t>({2, 4, 16, 32});
    options["axis"] = axis;
    scales = grain == 1 ? Shape{builder[x].shape[axis]} : builder[x].shape;
    if (grain == 2) {
      options["block"] = block;
      scales[axis] = (scales[axis] + block - 1) / block;
    }
  }
  std::vector inputs{x, builder.control_leaf(scales, real)};
  if (!info(codes).format && builder.random.one_in(2))
    inputs.push_back(builder.control_leaf(scales, codes));
  builder.add(op, inputs, options, def.route == Route::quantized ? codes : real);
}

void qmatmul(ProgramBuilder& builder, Op op, size_t x) {
  require(builder[x].rank() >= 2 && element_count(builder[x].shape) > 0);
  const int64_t columns = std::max<int64_t>(builder.extent(), 1);
  builder.add(op, {x, builder.extra_operand({builder[x].shape.back(), columns}, DType::i8),
                   builder.control_leaf({}, builder[x].dtype),
                   builder.control_leaf({columns}, builder[x].dtype)});
}

}  // namespace

void add_arithmetic_recipes(std::vector<OpRecipe>& recipes) {
  const auto add = [&](std::initializer_list<Op> ops, OpRecipe::Apply apply, Takes takes,
                       double weight = 0.7, double tall_weight = 0.2) {
    for (const Op op : ops) recipes.push_back({op, apply, takes, weight, tall_weight});
  };
  using enum Takes;
  add({"neg", "abs", "square", "relu", "sign"}, unary, numbers, 0.7, 1);
  add({"reciprocal", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos",
       "tanh", "erf", "sigmoid", "silu", "floor", "ceil", "trunc", "round"},
      unary, floats);
  add({"gelu"}, gelu, floats);
  add({"add", "sub", "mul"}, binary, numbers, 2, 2);
  add({"maximum", "minimum"}, binary, numbers);
  add({"div", "pow"}, binary, floats, 1.5);
  add({"fmod", "remainder", "floor_divide"}, divide, numbers, 1.5);
  add({"clamp"}, clamp, numbers);
  add({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}, compare, numbers);
  add({"logical_and", "logical_or"}, binary, flags, 4);
  add({"logical_not"}, unary, flags, 4);
  add({"sum", "max", "min"}, reduce, numbers, 2, 9);
  add({"mean"}, reduce, floats, 1.5, 5);
  add({"logsumexp"}, reduce, floats, 1, 1);
  add({"argmax", "argmin"}, reduce, numbers, 1, 1);
  add({"cumsum"}, by_row, numbers, 1.5, 1);
  add({"sort", "argsort", "topk", "argtopk"}, by_row, numbers, 1);
  add({"softmax", "log_softmax"}, by_row, floats, 1.5, 1);
  add({"layernorm", "rmsnorm"}, normalise, floats, 1.5, 1);
  add({"matmul"}, matmul, numbers, 5, 70);
  add({"conv"}, conv, floats, 6, 4);
  add({"attention"}, attention, floats, 2);
  add({"quantize", "fake_quantize"}, quantization, floats, 2.5, 1);
  add({"dequantize"}, quantization, codes, 12, 12);
  add({"qmatmul"}, qmatmul, floats, 1);
}

bool OpRecipe::suits(DType dtype) const {
  const DTypeInfo& type = info(dtype);
  const bool is_flag = dtype == DType::boolean;
  const bool computes = !is_flag && type.bits >= (type.format ? 16 : 8);
  switch (takes) {
    case Takes::numbers:
      return computes;
    case Takes::floats:
      return computes && type.format;
    case Takes::flags:
      return is_flag;
    case Takes::codes:
      return !is_flag && type.bits <= (type.format ? 8 : 16);
    default:
      return true;
  }
}

const std::vector<OpRecipe>& all_recipes() {
  static const std::vector<OpRecipe> all = [] {
    std::vector<OpRecipe> list;
    add_movement_recipes(list);
    add_arithmetic_recipes(list);
    return list;
  }();
  return all;
}

}  // namespace kerncheck
