#include "oracle/route.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "oracle/copier.hpp"

namespace kerncheck::oracle {
namespace {

const DTypeInfo& type_of(const Case& test, const std::string& tensor) {
  return info(test.tensors.at(tensor).tensor.dtype);
}

// Of a tensor, or of what a cast or a quantizer makes. Other nodes have none.
const DTypeInfo* stated_type(const Problem& problem, size_t number) {
  const Node& node = problem.graph.nodes[number];
  if (!node.op) {
    const Tensor* contents = node.contents(problem.test);
    return contents ? &info(contents->dtype) : nullptr;
  }
  if (node.op->name == "quantize") return &code_type(problem, number);
  return node.op->name == "cast" ? problem.binding.attributes[number].dtype("to") : nullptr;
}

std::vector<bool> whole_nodes(const Problem& problem) {
  std::vector<bool> whole;
  for (const Node& node : problem.graph.nodes) {
    const DTypeInfo* stated = stated_type(problem, whole.size());
    bool own = node.op ? node.op->whole != OpDef::Whole::never
                       : node.scalar.integer || problem.test.dims.contains(node.scalar.text);
    for (size_t i = 0; own && i < node.inputs.size() && node.op->whole != OpDef::Whole::always;
         ++i) {
      own = node.op->role(i) != Role::values || whole[node.inputs[i]];
    }
    whole.push_back(stated ? stated->format == nullptr : own);
  }
  return whole;
}

}  // namespace

const char* name_of(Route route) {
  return std::array{
      "interval", "copy", "integer", "index", "quantized", "scale"}[static_cast<size_t>(route)];
}

Route route_of(const Problem& problem, const std::string& output) {
  const size_t node = problem.graph.outputs.at(output);
  const DTypeInfo& type = type_of(problem.test, output);
  if (Copier::only_moves(problem, node, type.dtype)) return Route::copy;
  const OpDef* last = problem.graph.nodes[problem.graph.origin(node)].op;
  const std::string_view op = last ? last->name : "";
  if (op == "quantize") return Route::quantized;
  if (op == "scale_for" || op == "mx_exponent") return Route::scale;
  if (op.starts_with("arg")) return Route::index;
  return type.format ? Route::interval : Route::integer;
}

bool is_whole(const Problem& problem, size_t node) { return whole_nodes(problem)[node]; }

const DTypeInfo* stored_type(const Problem& problem, size_t node) {
  for (const auto& [name, last] : problem.graph.outputs) {
    if (problem.graph.origin(last) == node) return &type_of(problem.test, name);
  }
  return nullptr;
}

const DTypeInfo& code_type(const Problem& problem, size_t node) {
  const DTypeInfo* type = problem.binding.attributes[node].dtype("to");
  if (!type) type = stored_type(problem, node);
  if (type) return *type;
  throw InputError(
      "{}: this quantize is not assigned to an output, so give its dtype, as in to='i8'",
      problem.graph.nodes[node].where);
}

const FloatFormat* narrowest_input(const Problem& problem, size_t node, int least_bits) {
  const FloatFormat* narrowest = &kF32;
  for (const size_t source : problem.graph.behind(node)) {
    const DTypeInfo* type = stated_type(problem, source);
    if (type && type->format && type->bits >= least_bits &&
        type->format->mantissa_bits < narrowest->mantissa_bits)
      narrowest = type->format;
  }
  return narrowest == &kF32 ? nullptr : narrowest;
}

Arithmetic arithmetic_for(const Problem& problem, const std::string& output,
                          const Contract& contract) {
  const DTypeInfo& type = type_of(problem.test, output);
  const size_t last = problem.graph.outputs.at(output);
  const std::vector<bool> whole = whole_nodes(problem);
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
  for (const size_t node : problem.graph.behind(last)) {
    const OpDef* op = problem.graph.nodes[node].op;
    all_whole &= whole[node] && !(op && op->name == "quantize");
    const DTypeInfo* stated = stated_type(problem, node);
    if (stated) highest = std::max(highest, stated->highest());
    if (stated && stated->format) (stated->dtype == DType::f64 ? has_f64 : has_narrower) = true;
  }
  if (all_whole) return Arithmetic::for_integers(highest);
  const bool all_f64 = has_f64 && !has_narrower;
  // Nobody computes in 8 bits, whatever is stored in them.
  const FloatFormat* narrowest = narrowest_input(problem, last, 16);
  if (type.format && type.bits == 16 &&
      (!narrowest || type.format->mantissa_bits < narrowest->mantissa_bits))
    narrowest = type.format;
  return Arithmetic::for_floats(contract, narrowest ? *narrowest : *(all_f64 ? &kF64 : &kF32),
                                all_f64);
}

}  // namespace kerncheck::oracle
