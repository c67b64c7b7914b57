#pragma once

// The dataflow graph that says what a target must compute. A spec, a traced reference and a random
// program all become a Graph, and the oracle judges by nothing else.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/domain/case.hpp"
#include "core/ops/op_def.hpp"
#include "core/spec/syntax.hpp"

namespace kerncheck {

/// One value in a Graph: an op applied to earlier nodes, or a leaf if `op` is null. A leaf is the
/// input named `tensor`, a `constant`, or else the formula `scalar`.
struct Node {
  const OpDef* op = nullptr;
  std::vector<size_t> inputs;
  std::map<std::string_view, SyntaxNode> attributes;
  std::string tensor;
  SyntaxNode scalar;
  /// Where a spec reads an output that it has assigned, a copy node is put in between, and this
  /// names the output. The kernel may have rounded the value to that output's dtype.
  std::string stored_in;
  std::string where;  ///< "file:line", for errors.
  std::shared_ptr<const Tensor> constant;

  /// A leaf's elements, unless it is a scalar formula.
  [[nodiscard]] const Tensor* contents(const Case& test) const {
    return tensor.empty() ? constant.get() : &test.tensors.at(tensor).tensor;
  }
};

/// The ops that compute a target's outputs, with the node that each output names. Nodes come after
/// their inputs. A graph holds no sizes; `bind` works them out for a case.
struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, size_t, std::less<>> outputs;

  [[nodiscard]] bool reads(std::string_view tensor) const;
  /// The node whose elements this one only rearranges, which may be itself.
  [[nodiscard]] size_t origin(size_t node) const;
  /// The node and all that it depends on.
  [[nodiscard]] std::vector<size_t> behind(size_t node) const;
};

/// The shape and the evaluated attributes of each node of a graph, for one case.
struct ShapeBinding {
  std::vector<Shape> shapes;
  std::vector<Attributes> attributes;
  /// The case's work, which estimates the cost of running and judging it: the elements of all
  /// tensors and op results, plus a quarter for each multiplication in a product.
  double work = 0;
};

/// Infers each node's shape from the case's shapes. Throws InputError if they do not suit the
/// graph, or if an output's declared shape differs.
ShapeBinding bind(const Graph& graph, const Case& test);
/// Like `bind`, but does not check the outputs, which may have no shapes yet.
ShapeBinding bind_inputs(const Graph& graph, const Case& test);

}  // namespace kerncheck
