#include "oracle/intervals/reading_order.hpp"

#include "core/ops/op_def.hpp"

namespace kerncheck::oracle {

std::vector<Reading> readings(const BoundGraph& bound) {
  const std::vector<Node>& nodes = bound.graph.nodes;
  const std::vector<Shape>& shapes = bound.binding.shapes;
  std::vector<Reading> result(nodes.size(), Reading::once_in_order);
  std::vector<bool> is_read(nodes.size());
  for (const auto& [name, node] : bound.graph.outputs) is_read[node] = true;
  for (size_t reader = nodes.size(); reader-- > 0;) {
    const OpDef* op = nodes[reader].op;
    for (const size_t input : nodes[reader].inputs) {
      // An op that only moves elements has no cache, and passes each reading on.
      const bool repeats = is_read[input] ||
                           element_count(shapes[reader]) > element_count(shapes[input]) ||
                           (op->movement && result[reader] == Reading::repeatedly);
      const bool keeps_order = result[reader] == Reading::once_in_order && op->attributes.empty() &&
                               !op->multiplications && !op->only_moves() &&
                               shapes[reader] == shapes[input];
      result[input] = repeats       ? Reading::repeatedly
                      : keeps_order ? Reading::once_in_order
                                    : Reading::once;
      is_read[input] = true;
    }
  }
  return result;
}

}  // namespace kerncheck::oracle
