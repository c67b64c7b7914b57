#include "oracle/route.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/error.hpp"

namespace kerncheck::oracle {
namespace {

std::vector<const Node*> nodes_behind(const Graph& graph, size_t last) {
  std::vector<bool> needed(last + 1);
  needed[last] = true;
  std::vector<const Node*> nodes;
  for (size_t i = last + 1; i-- > 0;) {
    if (!needed[i]) continue;
    nodes.push_back(&graph.nodes[i]);
    for (const size_t input : graph.nodes[i].inputs) needed[input] = true;
  }
  return nodes;
}

const DTypeInfo& type_of(const Case& test, const std::string& tensor) {
  return info(test.tensors.at(tensor).tensor.dtype);
}

bool keeps_integers(const Node& node, const Case& test) {
  constexpr std::array kOps{"add",     "sub",   "mul", "neg", "abs", "square", "relu",  "maximum",
                            "minimum", "clamp", "sum", "max", "min", "cumsum", "matmul"};
  if (node.op) return node.op->movement || std::ranges::count(kOps, node.op->name) != 0;
  if (!node.tensor.empty()) return type_of(test, node.tensor).format == nullptr;
  return node.scalar.integer || test.dims.contains(node.scalar.text);
}

}  // namespace

std::optional<Copy> as_copy(const Graph& graph, const Binding& binding, const Case& test,
                            const std::string& output) {
  const DType dtype = type_of(test, output).dtype;
  std::vector<size_t> chain;
  size_t at = graph.outputs.at(output);
  for (; graph.nodes[at].op; at = graph.nodes[at].inputs[0]) {
    const Node& node = graph.nodes[at];
    if (!node.op->movement) return std::nullopt;
    if (!node.stored_in.empty() && type_of(test, node.stored_in).dtype != dtype)
      return std::nullopt;
    chain.push_back(at);
  }
  const std::string& input = graph.nodes[at].tensor;
  if (input.empty() || type_of(test, input).dtype != dtype) return std::nullopt;

  Copy copy{&test.tensors.at(input).tensor,
            std::vector<int64_t>(test.tensors.at(output).tensor.size())};
  std::iota(copy.positions.begin(), copy.positions.end(), 0);
  for (const size_t step : chain) {
    const Node& node = graph.nodes[step];
    const auto from =
        node.op->movement(binding.shapes[node.inputs[0]], binding.attributes[step]).positions();
    for (int64_t& position : copy.positions) position = from[position];
  }
  return copy;
}

Arithmetic arithmetic_for(const Graph& graph, const Case& test, const std::string& output,
                          const Contract& contract) {
  const DTypeInfo& type = type_of(test, output);
  const FloatFormat* narrowest = type.format;
  for (const Node* node : nodes_behind(graph, graph.outputs.at(output))) {
    if (!type.format && !keeps_integers(*node, test)) {
      throw Unsupported(
          "{} is {}, but the spec computes it with floating-point values; kerncheck "
          "cannot judge such an output",
          output, type.name);
    }
    const FloatFormat* format = node->tensor.empty() ? nullptr : type_of(test, node->tensor).format;
    if (format && format->mantissa_bits < narrowest->mantissa_bits) narrowest = format;
  }
  if (!type.format) return Arithmetic::for_integers(type.highest());
  return Arithmetic::for_floats(contract, *narrowest, *narrowest == kF64);
}

}  // namespace kerncheck::oracle
