#include "oracle/intervals/node_types.hpp"

#include <algorithm>

#include "core/util/error.hpp"

namespace kerncheck::oracle {
namespace {

const DTypeInfo& type_of(const Case& test, const std::string& tensor) {
  return info(test.tensors.at(tensor).tensor.dtype);
}

// Of a tensor, or of what a cast or a quantizer makes. Other nodes have none.
const DTypeInfo* stated_type(const BoundGraph& bound, size_t number) {
  const Node& node = bound.graph.nodes[number];
  if (!node.op) {
    const Tensor* contents = node.contents(bound.test);
    return contents ? &info(contents->dtype) : nullptr;
  }
  if (node.op->route == Route::quantized) return &code_type(bound, number);
  return node.op->converts ? bound.binding.attributes[number].dtype("to") : nullptr;
}

}  // namespace

std::vector<bool> whole_nodes(const BoundGraph& bound) {
  std::vector<bool> whole;
  for (const Node& node : bound.graph.nodes) {
    const DTypeInfo* stated = stated_type(bound, whole.size());
    bool own = node.op ? node.op->whole != OpDef::Whole::never
                       : node.scalar.integer || bound.test.dims.contains(node.scalar.text);
    for (size_t i = 0; own && i < node.inputs.size() && node.op->whole != OpDef::Whole::always;
         ++i) {
      own = node.op->role(i) != Role::values || whole[node.inputs[i]];
    }
    whole.push_back(stated ? stated->format == nullptr : own);
  }
  return whole;
}

bool is_whole(const BoundGraph& bound, size_t node) { return whole_nodes(bound)[node]; }

const DTypeInfo* stored_type(const BoundGraph& bound, size_t node) {
  for (const auto& [name, last] : bound.graph.outputs) {
    if (bound.graph.origin(last) == node) return &type_of(bound.test, name);
  }
  return nullptr;
}

const DTypeInfo& code_type(const BoundGraph& bound, size_t node) {
  const DTypeInfo* type = bound.binding.attributes[node].dtype("to");
  if (!type) type = stored_type(bound, node);
  if (type) return *type;
  throw InputError(
      "{}: this quantize is not assigned to an output, so give its dtype, as in to='i8'",
      bound.graph.nodes[node].where);
}

const FloatFormat* narrowest_input(const BoundGraph& bound, size_t node, int least_bits) {
  const FloatFormat* narrowest = &kF32;
  for (const size_t source : bound.graph.behind(node)) {
    const DTypeInfo* type = stated_type(bound, source);
    if (type && type->format && type->bits >= least_bits &&
        type->format->mantissa_bits < narrowest->mantissa_bits)
      narrowest = type->format;
  }
  return narrowest == &kF32 ? nullptr : narrowest;
}

ErrorModel error_model_for(const BoundGraph& bound, const std::string& output,
                           const Contract& contract) {
  const DTypeInfo& type = type_of(bound.test, output);
  const size_t last = bound.graph.outputs.at(output);
  const std::vector<bool> whole = whole_nodes(bound);
  if (!type.format && !whole[last]) {
    throw Unsupported(
        "{} is {}, but the spec gives it fractions; say how they are rounded, with round, floor, "
        "cast or quantize",
        output, type.name);
  }
  bool all_whole = !type.format;
  bool has_f64 = type.dtype == DType::f64;
  bool has_narrower = type.format && !has_f64;
  double highest = type.highest();
  for (const size_t node : bound.graph.behind(last)) {
    const OpDef* op = bound.graph.nodes[node].op;
    all_whole &= whole[node] && !(op && op->route == Route::quantized);
    const DTypeInfo* stated = stated_type(bound, node);
    if (stated) highest = std::max(highest, stated->highest());
    if (stated && stated->format) (stated->dtype == DType::f64 ? has_f64 : has_narrower) = true;
  }
  if (all_whole) return ErrorModel::for_integers(highest);
  const bool all_f64 = has_f64 && !has_narrower;
  // Nobody computes in 8 bits, whatever is stored in them.
  const FloatFormat* narrowest = narrowest_input(bound, last, 16);
  if (type.format && type.bits == 16 &&
      (!narrowest || type.format->mantissa_bits < narrowest->mantissa_bits))
    narrowest = type.format;
  return ErrorModel::for_floats(contract, narrowest ? *narrowest : *(all_f64 ? &kF64 : &kF32),
                                all_f64);
}

}  // namespace kerncheck::oracle
