#include <algorithm>

#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using Op = std::string_view;
using List = std::vector<int64_t>;
using Takes = Recipe::Takes;

void unary(Draft& d, Op op, size_t x) { d.add(op, {x}); }

void gelu(Draft& d, Op op, size_t x) {
  d.add(op, {x}, {{"approximate", d.one_of({"none", "tanh"})}});
}

std::vector<size_t> with_partner(Draft& d, size_t x) {
  std::vector inputs{x, d.partner(d.narrowed(d[x].shape), d[x].dtype)};
  if (d.random.one_in(3)) std::swap(inputs[0], inputs[1]);
  return inputs;
}

void binary(Draft& d, Op op, size_t x) { d.add(op, with_partner(d, x)); }
void compare(Draft& d, Op op, size_t x) { d.add(op, with_partner(d, x), {}, DType::boolean); }

// An integer divisor has a leaf to itself, which is never zero.
void divide(Draft& d, Op op, size_t x) {
  if (info(d[x].dtype).format) return binary(d, op, x);
  d.add(op, {x, d.setting(d.narrowed(d[x].shape), d[x].dtype)});
}

void clamp(Draft& d, Op op, size_t x) {
  const Shape ends = d.random.one_in(2) ? Shape{} : d.narrowed(d[x].shape);
  d.add(op, {x, d.partner(ends, d[x].dtype), d.partner(ends, d[x].dtype)});
}

// Only a sum has a value for an empty row.
int64_t row_axis(Draft& d, Op op, size_t x) {
  const int64_t axis = d.axis(d[x].rank());
  require(op.ends_with("sum") || d[x].shape[axis] > 0);
  return axis;
}

DType result_of(Draft& d, Op op, size_t x) {
  return op.starts_with("arg") ? d.index_dtype() : d[x].dtype;
}

void reduce(Draft& d, Op op, size_t x) {
  const StepOptions options{{"axis", row_axis(d, op, x)}, {"keepdims", d.random.below(3) / 2}};
  d.add(op, {x}, options, result_of(d, op, x));
}

// The oracle works out a whole row at once. If long rows are read in turn and do not all fit in its
// memory, it does so again for every element.
void require_few_rows(const Step& x, int64_t axis) {
  require(element_count(x.shape) <= std::max<int64_t>(1 << 15, x.shape[axis]));
}

void by_row(Draft& d, Op op, size_t x) {
  const int64_t axis = row_axis(d, op, x);
  require_few_rows(d[x], axis);
  StepOptions options{{"axis", axis}};
  if (op == "cumsum") options["exclusive"] = d.random.below(4) / 3;
  if (op.ends_with("sort")) options["descending"] = d.random.below(2);
  if (op.ends_with("topk")) options["k"] = 1 + d.random.skewed_below(d[x].shape[axis]);
  d.add(op, {x}, options, result_of(d, op, x));
}

void normalise(Draft& d, Op op, size_t x) {
  require(d[x].rank() > 0 && d[x].shape.back() > 0);
  require_few_rows(d[x], d[x].rank() - 1);
  std::vector inputs{x};
  for (int64_t more = d.between(0, op == "rmsnorm" ? 1 : 2); more > 0; --more)
    inputs.push_back(d.partner({d[x].shape.back()}, d[x].dtype));
  d.add(op, inputs);
}

void matmul(Draft& d, Op op, size_t x) {
  const Shape own = d[x].shape;
  require(!own.empty());
  const int64_t outer = std::min<int64_t>(std::ssize(own), 2);
  // The bounds on a long sum are wide, so the shorter axis is summed more often.
  const bool is_left = d.random.one_in(3) ? d.random.one_in(2) : own.back() <= own.end()[-outer];
  const int64_t inner = is_left ? own.back() : own.end()[-outer];
  Shape other{inner};
  if (!d.random.one_in(8)) {
    other = d.random.one_in(2) ? Shape{} : d.narrowed({own.begin(), own.end() - outer});
    const int64_t free = d.extent();
    other.insert(other.end(), {is_left ? inner : free, is_left ? free : inner});
  }
  const size_t y = d.partner(other, d[x].dtype);
  d.add(op, {is_left ? x : y, is_left ? y : x});
}

void conv(Draft& d, Op op, size_t x) {
  const Shape own = d[x].shape;
  require(own.size() >= 3 && own.size() <= 5 && element_count(own) > 0);
  const auto groups = d.one_of<int64_t>({1, 1, own[1], 2});
  Shape filter{groups * d.between(1, 3), own[1] / groups};
  List stride;
  List padding;
  List dilation;
  for (size_t axis = 2; axis < own.size(); ++axis) {
    filter.push_back(d.between(1, std::min<int64_t>(own[axis] + 1, 3)));
    stride.push_back(d.one_of({1, 1, 2, 3}));
    padding.push_back(d.one_of({0, 0, 1, 2}));
    dilation.push_back(d.one_of({1, 1, 1, 2}));
  }
  std::vector inputs{x, d.partner(filter, d[x].dtype)};
  if (d.random.one_in(2)) inputs.push_back(d.partner({filter[0]}, d[x].dtype));
  d.add(op, inputs,
        {{"stride", stride}, {"padding", padding}, {"dilation", dilation}, {"groups", groups}});
}

void attention(Draft& d, Op op, size_t x) {
  Shape keys = d[x].shape;
  require(keys.size() >= 2 && keys.size() <= 4 && element_count(keys) > 0);
  if (d.random.one_in(2)) keys.end()[-2] = std::max<int64_t>(d.extent(), 1);
  d.add(op, {x, d.partner(keys, d[x].dtype), d.partner(keys, d[x].dtype)},
        {{"causal", d.random.below(2)}});
}

DType code_dtype(Draft& d) {
  using enum DType;
  return d.one_of({i8, i8, i8, i8, u8, u8, u8, i4, u4, i16, u16, f8e4m3fn, f8e5m2});
}

// Per tensor, per channel or per block; with a zero point or without.
void quantization(Draft& d, Op op, size_t x) {
  const bool decodes = op == "dequantize";
  const DType codes = decodes ? d[x].dtype : code_dtype(d);
  const DType real = decodes ? DType::f32 : d[x].dtype;
  StepOptions options;
  Shape scales;
  if (!decodes) options["to"] = std::string(info(codes).name);
  if (const size_t grain = weighted({5, 3, 2}, d.random); grain > 0) {
    const int64_t axis = row_axis(d, op, x);
    const auto block = d.one_of<int64_t>({2, 4, 16, 32});
    options["axis"] = axis;
    scales = grain == 1 ? Shape{d[x].shape[axis]} : d[x].shape;
    if (grain == 2) {
      options["block"] = block;
      scales[axis] = (scales[axis] + block - 1) / block;
    }
  }
  std::vector inputs{x, d.setting(scales, real)};
  if (!info(codes).format && d.random.one_in(2)) inputs.push_back(d.setting(scales, codes));
  d.add(op, inputs, options, op == "quantize" ? codes : real);
}

void qmatmul(Draft& d, Op op, size_t x) {
  require(d[x].rank() >= 2 && element_count(d[x].shape) > 0);
  const int64_t columns = std::max<int64_t>(d.extent(), 1);
  d.add(op, {x, d.partner({d[x].shape.back(), columns}, DType::i8), d.setting({}, d[x].dtype),
             d.setting({columns}, d[x].dtype)});
}

}  // namespace

void add_arithmetic_recipes(std::vector<Recipe>& recipes) {
  const auto add = [&](std::initializer_list<Op> ops, Recipe::Apply apply, Takes takes,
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

bool Recipe::suits(DType dtype) const {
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

const std::vector<Recipe>& all_recipes() {
  static const std::vector<Recipe> all = [] {
    std::vector<Recipe> list;
    add_movement_recipes(list);
    add_arithmetic_recipes(list);
    return list;
  }();
  return all;
}

}  // namespace kerncheck
