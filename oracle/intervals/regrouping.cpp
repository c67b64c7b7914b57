#include "oracle/intervals/regrouping.hpp"

#include <vector>

namespace kerncheck::oracle {
namespace {

// Whether some path from `source` to `node` goes through a reduction.
bool is_reduced_from(const Graph& graph, size_t node, size_t source) {
  enum Relation : uint8_t { kUnrelated, kDerived, kReduced };
  if (node < source) return false;
  std::vector<Relation> relations(node + 1, kUnrelated);
  relations[source] = kDerived;
  for (size_t later = source + 1; later <= node; ++later) {
    Relation& own = relations[later];
    for (const size_t input : graph.nodes[later].inputs) own = std::max(own, relations[input]);
    if (own == kDerived && graph.nodes[later].op->reduces()) own = kReduced;
  }
  return relations[node] == kReduced;
}

}  // namespace

bool is_centring(const Graph& graph, size_t subtraction) {
  const size_t left = graph.nodes[subtraction].inputs[0];
  const size_t right = graph.nodes[subtraction].inputs[1];
  return is_reduced_from(graph, right, graph.origin(left)) ||
         is_reduced_from(graph, left, graph.origin(right));
}

}  // namespace kerncheck::oracle
