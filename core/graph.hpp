#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/case.hpp"
#include "core/ops.hpp"
#include "core/syntax.hpp"

namespace kerncheck {

/// An op, or with no op a leaf: the named input tensor, a constant, or else a scalar formula.
struct Node {
  const OpDef* op = nullptr;
  std::vector<size_t> inputs;
  std::map<std::string_view, Syntax> attributes;
  std::string tensor;
  Syntax scalar;
  std::string stored_in;  ///< For a copy that stands for an output read again: that output.
  std::string where;      ///< "file:line", for errors.
  std::shared_ptr<const Tensor> constant;

  /// A leaf's elements, unless it is a scalar formula.
  [[nodiscard]] const Tensor* contents(const Case& test) const {
    return tensor.empty() ? constant.get() : &test.tensors.at(tensor).tensor;
  }
};

/// Nodes come after their inputs.
struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, size_t, std::less<>> outputs;

  [[nodiscard]] bool reads(std::string_view tensor) const;
  /// The node whose elements this one only rearranges, which may be itself.
  [[nodiscard]] size_t origin(size_t node) const;
  /// The node and all that it depends on.
  [[nodiscard]] std::vector<size_t> behind(size_t node) const;
};

/// A graph's shapes and attributes for one case, by node.
struct Binding {
  std::vector<Shape> shapes;
  std::vector<Attributes> attributes;
  /// Elements of all tensors and nodes, plus a share for each multiplication in a matmul.
  double work = 0;
};

/// Needs only the case's shapes. Throws InputError where they do not suit the graph.
Binding bind(const Graph& graph, const Case& test);
/// The same, for a case whose outputs have no shapes yet.
Binding bind_inputs(const Graph& graph, const Case& test);

}  // namespace kerncheck
