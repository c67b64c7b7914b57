#include "core/spec/graph.hpp"

#include <algorithm>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

// A multiply-add inside a matmul costs about this much of a whole element.
constexpr double kMultiplyAddWork = 0.25;

std::vector<double> attribute_values(const AttributeDef& def, const SyntaxNode& given,
                                     const Case& test) {
  const auto integer = [&](const SyntaxNode& formula) {
    return static_cast<double>(evaluate_integer(formula, test));
  };
  std::vector<double> values;
  switch (def.kind) {
    case AttributeDef::Kind::integer:
      return {integer(given)};
    case AttributeDef::Kind::real:
      return {evaluate_real(given, test)};
    case AttributeDef::Kind::word:
      return {static_cast<double>(std::ranges::find(def.words, given.text) - def.words.begin())};
    case AttributeDef::Kind::dtype:
      return {given.text == "tf32" ? Attributes::kTf32Code
                                   : static_cast<double>(parse_dtype(given.text))};
    case AttributeDef::Kind::integers:
      for (const SyntaxNode& item : given.children) values.push_back(integer(item));
  }
  return values;
}

void bind_op(const Node& node, const Case& test, ShapeBinding& binding) {
  Attributes& attributes = binding.attributes.back();
  for (const AttributeDef& def : node.op->attributes) {
    if (const auto given = node.attributes.find(def.name); given != node.attributes.end()) {
      attributes.values[def.name] = attribute_values(def, given->second, test);
    }
  }
  std::vector<Shape> inputs;
  inputs.reserve(node.inputs.size());
  for (const size_t input : node.inputs) inputs.push_back(binding.shapes[input]);
  binding.shapes.push_back(node.op->movement ? node.op->movement(inputs[0], attributes).shape
                                             : node.op->shape(inputs, attributes));
  const auto elements = static_cast<double>(element_count(binding.shapes.back()));
  binding.work += elements;
  if (node.op->multiplications) {
    binding.work +=
        kMultiplyAddWork * elements * static_cast<double>(node.op->multiplications(inputs));
  }
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

bool Graph::reads(std::string_view tensor) const {
  return std::ranges::find(nodes, tensor, &Node::tensor) != nodes.end();
}

size_t Graph::origin(size_t node) const {
  while (nodes[node].op && nodes[node].op->movement) node = nodes[node].inputs[0];
  return node;
}

std::vector<size_t> Graph::behind(size_t node) const {
  std::vector<bool> needed(node + 1);
  needed[node] = true;
  std::vector<size_t> result;
  for (size_t i = node + 1; i-- > 0;) {
    if (!needed[i]) continue;
    result.push_back(i);
    for (const size_t input : nodes[i].inputs) needed[input] = true;
  }
  return result;
}

ShapeBinding bind_inputs(const Graph& graph, const Case& test) {
  ShapeBinding binding;
  for (const auto& [name, slice] : test.tensors) {
    binding.work += static_cast<double>(slice.tensor.size());
  }
  for (const Node& node : graph.nodes) {
    binding.attributes.emplace_back();
    if (!node.op) {
      const Tensor* contents = node.contents(test);
      binding.shapes.push_back(contents ? contents->shape : Shape{});
      continue;
    }
    try {
      bind_op(node, test, binding);
    } catch (const InputError& error) {
      throw InputError("{}: {}: {} (with {})", node.where, node.op->name, error.what(),
                       describe(test.dims));
    }
  }
  return binding;
}

ShapeBinding bind(const Graph& graph, const Case& test) {
  ShapeBinding binding = bind_inputs(graph, test);
  for (const auto& [name, node] : graph.outputs) {
    const Shape& declared = test.tensors.at(name).tensor.shape;
    if (without_ones(declared) != without_ones(binding.shapes[node])) {
      throw InputError("{}: the spec gives {} the shape {}, but it is declared as {} (with {})",
                       graph.nodes[node].where, name, bracketed(binding.shapes[node]),
                       bracketed(declared), describe(test.dims));
    }
  }
  return binding;
}

}  // namespace kerncheck
