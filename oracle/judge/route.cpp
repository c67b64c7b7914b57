#include "oracle/judge/route.hpp"

#include <array>

#include "oracle/judge/movement_tracer.hpp"

namespace kerncheck::oracle {

const char* name_of(Route route) {
  return std::array{
      "interval", "copy", "integer", "index", "quantized", "scale"}[static_cast<size_t>(route)];
}

Route route_of(const BoundGraph& bound, const std::string& output) {
  const size_t node = bound.graph.outputs.at(output);
  const DTypeInfo& type = info(bound.test.tensors.at(output).tensor.dtype);
  if (MovementTracer::only_moves(bound, node, type.dtype)) return Route::copy;
  const OpDef* last = bound.graph.nodes[bound.graph.origin(node)].op;
  if (last && last->route != Route::interval) return last->route;
  return type.format ? Route::interval : Route::integer;
}

}  // namespace kerncheck::oracle
