#include "oracle/judge/movement_tracer.hpp"

#include <algorithm>
#include <cmath>

#include "oracle/judge/output_verdict.hpp"

namespace kerncheck::oracle {

bool MovementTracer::only_moves(const BoundGraph& bound, size_t node, DType dtype) {
  const Graph& graph = bound.graph;
  std::vector<bool> moves(node + 1);
  for (size_t at = 0; at <= node; ++at) {
    const Node& step = graph.nodes[at];
    const Tensor* contents = step.contents(bound.test);
    bool own = step.op ? step.op->only_moves() : contents && contents->dtype == dtype;
    own &= step.stored_in.empty() || bound.test.tensors.at(step.stored_in).tensor.dtype == dtype;
    for (size_t i = 0; own && i < step.inputs.size(); ++i) {
      own = step.op->role(i) == Role::index
                ? graph.nodes[graph.origin(step.inputs[i])].contents(bound.test) != nullptr
                : moves[step.inputs[i]];
    }
    moves[at] = own;
  }
  return moves[node];
}

MovementTracer::MovementTracer(const BoundGraph& bound, size_t node)
    : bound_(bound), node_(node), maps_(node + 1), pickers_(node + 1) {
  std::vector<size_t> steps = bound.graph.behind(node);
  std::ranges::reverse(steps);
  for (const size_t at : steps) {
    const Node& step = bound.graph.nodes[at];
    if (!step.op) continue;
    std::vector<Shape> shapes(step.inputs.size());
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = bound.binding.shapes[step.inputs[i]];
    if (step.op->movement) {
      maps_[at] = step.op->movement(shapes[0], bound.binding.attributes[at]).merged();
      continue;
    }
    pickers_[at] =
        step.op->picker(shapes, bound.binding.attributes[at], [this, &step](int64_t position) {
          std::vector<Source> index;
          follow(step.inputs[1], position, index);
          const double value = index[0].tensor->value(index[0].position);
          return std::abs(value) < 0x1p53 ? std::optional(static_cast<int64_t>(value))
                                          : std::nullopt;
        });
  }
}

const std::vector<MovementTracer::Source>& MovementTracer::sources(int64_t position) {
  found_.clear();
  if (!follow(node_, position, found_)) found_.clear();
  return found_;
}

// A NaN may lose its payload on the way through a wider format, so any NaN will do for one.
std::pair<Acceptance, bool> MovementTracer::check(const Tensor& got, int64_t position,
                                                  bool keeps_bits) {
  const FloatFormat* format = info(got.dtype).format;
  const double flushed_below = format && !keeps_bits ? format->min_normal() : 0;
  const std::vector<Source>& all = sources(position);
  if (all.empty()) return {kAnything, true};
  const auto match = std::ranges::find_if(all, [&](const Source& from) {
    if (from.tensor->bits(from.position) == got.bits(position)) return true;
    const double given = got.value(position), wanted = from.tensor->value(from.position);
    return (std::isnan(given) && std::isnan(wanted)) ||
           (given == 0 && std::abs(wanted) < flushed_below);
  });
  const Source& shown = match == all.end() ? all.back() : *match;
  const double value = shown.tensor->value(shown.position);
  return {{value, value, std::isnan(value)}, match != all.end()};
}

bool MovementTracer::follow(size_t node, int64_t position, std::vector<Source>& found) const {
  const Node& step = bound_.graph.nodes[node];
  if (!step.op) {
    found.push_back({step.contents(bound_.test), position});
    return true;
  }
  if (step.op->movement) return follow(step.inputs[0], maps_[node].at(position), found);
  std::vector<Pick> picks;
  return pickers_[node](position, picks) && std::ranges::all_of(picks, [&](const Pick& pick) {
           return follow(step.inputs[pick.input], pick.position, found);
         });
}

}  // namespace kerncheck::oracle
