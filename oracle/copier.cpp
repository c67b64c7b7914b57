#include "oracle/copier.hpp"

#include <algorithm>
#include <cmath>

namespace kerncheck::oracle {

bool Copier::only_moves(const Problem& problem, size_t node, DType dtype) {
  const Graph& graph = problem.graph;
  std::vector<bool> moves(node + 1);
  for (size_t at = 0; at <= node; ++at) {
    const Node& step = graph.nodes[at];
    const Tensor* contents = step.contents(problem.test);
    bool own = step.op ? step.op->only_moves() : contents && contents->dtype == dtype;
    own &= step.stored_in.empty() || problem.test.tensors.at(step.stored_in).tensor.dtype == dtype;
    for (size_t i = 0; own && i < step.inputs.size(); ++i) {
      own = step.op->role(i) == Role::index
                ? graph.nodes[graph.origin(step.inputs[i])].contents(problem.test) != nullptr
                : moves[step.inputs[i]];
    }
    moves[at] = own;
  }
  return moves[node];
}

Copier::Copier(const Problem& problem, size_t node)
    : problem_(problem), node_(node), maps_(node + 1), pickers_(node + 1) {
  std::vector<size_t> steps = problem.graph.behind(node);
  std::ranges::reverse(steps);
  for (const size_t at : steps) {
    const Node& step = problem.graph.nodes[at];
    if (!step.op) continue;
    std::vector<Shape> shapes(step.inputs.size());
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = problem.binding.shapes[step.inputs[i]];
    if (step.op->movement) {
      maps_[at] = step.op->movement(shapes[0], problem.binding.attributes[at]).merged();
      continue;
    }
    pickers_[at] =
        step.op->picker(shapes, problem.binding.attributes[at], [this, &step](int64_t position) {
          std::vector<Source> index;
          follow(step.inputs[1], position, index);
          const double value = index[0].tensor->value(index[0].position);
          return std::abs(value) < 0x1p53 ? std::optional(static_cast<int64_t>(value))
                                          : std::nullopt;
        });
  }
}

const std::vector<Copier::Source>& Copier::sources(int64_t position) {
  found_.clear();
  if (!follow(node_, position, found_)) found_.clear();
  return found_;
}

bool Copier::follow(size_t node, int64_t position, std::vector<Source>& found) const {
  const Node& step = problem_.graph.nodes[node];
  if (!step.op) {
    found.push_back({step.contents(problem_.test), position});
    return true;
  }
  if (step.op->movement) return follow(step.inputs[0], maps_[node].at(position), found);
  std::vector<Pick> picks;
  return pickers_[node](position, picks) && std::ranges::all_of(picks, [&](const Pick& pick) {
           return follow(step.inputs[pick.input], pick.position, found);
         });
}

}  // namespace kerncheck::oracle
