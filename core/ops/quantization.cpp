#include "core/ops/quantization.hpp"

#include <algorithm>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

using ops::Inputs;

// Zero if there are no blocks.
int64_t block_of(const Attributes& attributes) {
  if (attributes.integer("block", 1) < 1) throw InputError("block must be 1 or more");
  return attributes.integer("block", 0);
}

Shape scaled(Inputs inputs, const Attributes& attributes) {
  for (const Shape& scales : inputs.subspan(1))
    static_cast<void>(Granularity(inputs[0], scales, attributes));
  return inputs[0];
}

Shape per_block(Inputs inputs, const Attributes& attributes) {
  const int64_t block = block_of(attributes);
  if (block == 0) return ops::reduction(inputs, attributes);
  Shape shape = inputs[0];
  int64_t& length = shape[attributes.axis(shape.size())];
  length = (length + block - 1) / block;
  return shape;
}

Shape scaled_matmul(Inputs inputs, const Attributes& attributes) {
  if (inputs[0].size() < 2 || inputs[1].size() < 2) throw InputError("it takes matrices");
  for (size_t which = 2; which < inputs.size(); ++which)
    static_cast<void>(Granularity(inputs, which, attributes));
  return MatmulShape(inputs[0], inputs[1]).result;
}

}  // namespace

Granularity::Granularity(const Shape& tensor, const Shape& scales, const Attributes& attributes) {
  const int64_t block = block_of(attributes);
  const bool by_channel = block == 0 && attributes.values.contains("axis");
  const size_t axis = by_channel || block > 0 ? attributes.axis(tensor.size()) : 0;
  fit(tensor, scales, by_channel ? std::optional(axis) : std::nullopt, axis, block);
}

Granularity::Granularity(Inputs inputs, size_t which, const Attributes& attributes) {
  const size_t side = which % 2;
  const size_t rank = inputs[side].size();
  fit(inputs[side], inputs[which], rank - 2 + side, rank - 1 - side, block_of(attributes));
}

void Granularity::fit(Shape tensor, const Shape& scales, std::optional<size_t> channel_axis,
                      size_t block_axis, int64_t block) {
  Shape given = scales;
  if (channel_axis && scales.size() == 1) {
    given.resize(tensor.size() - *channel_axis, 1);
  } else if (block > 0 && !scales.empty()) {
    rows_ = Rows(tensor, block_axis);
    tensor[block_axis] = (rows_.length + block - 1) / block;
    blocks_ = rows_.with_length(tensor[block_axis]);
    block_ = block;
  }
  bool fits = given.size() <= tensor.size();
  for (size_t i = 1; fits && i <= given.size(); ++i) {
    const int64_t extent = given[given.size() - i];
    fits = extent == 1 || extent == tensor[tensor.size() - i];
  }
  if (!fits) {
    throw InputError(
        "a scale or zero point of shape {} does not fit {}; give axis= for one per channel, or "
        "block= for one per block",
        bracketed(scales), bracketed(tensor));
  }
  map_ = broadcast_map(given, tensor).merged();
}

void ops::add_quantization(std::vector<OpDef>& ops) {
  const AttributeDef axis{"axis"};
  const AttributeDef block{"block"};
  const AttributeDef codes{"to", Kind::dtype, {}, true};
  OpDef scaling{.name = "dequantize",
                .max_inputs = 3,
                .attributes = {axis, block},
                .shape = scaled,
                .named_inputs = {{"scale", 1}, {"zero_point"}},
                .roles = {Role::values, Role::scale}};
  ops.push_back(scaling);
  scaling.name = "quantize";
  scaling.attributes.insert(scaling.attributes.end(),
                            {{"to", Kind::dtype},
                             {"narrow"},
                             {"offset", Kind::word, {"after", "before"}},
                             {"ties", Kind::word, {"even", "away", "up"}}});
  ops.push_back(scaling);
  ops.back().route = Route::quantized;
  ops.back().is_kernels_choice = true;
  scaling.name = "fake_quantize";
  std::ranges::find(scaling.attributes, "to", &AttributeDef::name)->required = true;
  ops.push_back(scaling);
  ops.push_back(
      {.name = "qmatmul",
       .min_inputs = 2,
       .max_inputs = 6,
       .attributes = {block},
       .shape = scaled_matmul,
       .named_inputs = {{"a_scale", 1}, {"b_scale", 1}, {"a_zero_point"}, {"b_zero_point"}},
       .roles = {Role::values, Role::values, Role::scale, Role::scale},
       .multiplications = [](Inputs in) { return in[0].back(); }});
  ops.push_back({"scale_for",
                 1,
                 1,
                 {codes, axis, block, {"keepdims"}, {"affine"}, {"eps", Kind::real}},
                 per_block});
  ops.back().route = Route::scale;
  ops.back().is_kernels_choice = true;
  ops.push_back({"mx_exponent",
                 1,
                 1,
                 {codes, axis, block, {"keepdims"}, {"rule", Kind::word, {"any", "floor", "ceil"}}},
                 per_block,
                 nullptr,
                 Whole::always});
  ops.back().route = Route::scale;
}

}  // namespace kerncheck
