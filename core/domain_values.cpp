// What a domain allows inside its tensors.

#include <algorithm>
#include <cmath>

#include "core/domain.hpp"
#include "core/error.hpp"
#include "core/formula.hpp"

namespace kerncheck {
namespace {

// The input tensors that reach a node unchanged, as its parts, or for a scale as its factors.
void collect_sources(const Graph& graph, size_t node, Role role, std::vector<std::string>& names) {
  const Node& origin = graph.nodes[graph.origin(node)];
  if (!origin.tensor.empty()) names.push_back(origin.tensor);
  if (!origin.op || origin.op->name != (role == Role::scale ? "mul" : "concat")) return;
  for (const size_t part : origin.inputs) {
    if (const std::string& name = graph.nodes[graph.origin(part)].tensor; !name.empty())
      names.push_back(name);
  }
}

std::optional<std::string> refuse_order(const TensorSpec& spec, const Tensor& tensor) {
  std::vector<double> row(tensor.shape.empty() ? 1 : tensor.shape.back());
  for (int64_t first = 0; first < tensor.size(); first += std::ssize(row)) {
    for (int64_t i = 0; i < std::ssize(row); ++i) row[i] = tensor.value(first + i);
    if (spec.sorted && !std::ranges::is_sorted(row)) return spec.name + " must be sorted";
    std::ranges::sort(row);
    if (spec.unique && std::ranges::adjacent_find(row) != row.end())
      return spec.name + " cannot repeat a value";
  }
  return std::nullopt;
}

}  // namespace

std::pair<double, double> index_range(const Shape& indexed, const Attributes& attributes) {
  const auto size =
      static_cast<double>(attributes.integer("segments", indexed[attributes.axis(indexed.size())]));
  if (attributes.indexing() > Indexing::either_end) return {-2 * size - 1, 2 * size + 1};
  return {attributes.indexing() == Indexing::inside ? 0 : -size, std::max(size - 1, 0.0)};
}

std::vector<TensorSpec> Domain::resolved(const Case& test) const {
  std::vector<TensorSpec> specs = tensors;
  for (TensorSpec& spec : specs) {
    if (!spec.range_formulas) continue;
    spec.range = in_context(spec.where, [&] {
      return std::pair(evaluate_real(spec.range_formulas->first, test),
                       evaluate_real(spec.range_formulas->second, test));
    });
  }
  const auto own = graph_for(test);
  for (size_t node = 0; node < own->nodes.size(); ++node) {
    const Node& user = own->nodes[node];
    for (size_t which = 0; which < user.inputs.size(); ++which) {
      const Role role = user.op->role(which);
      std::vector<std::string> names;
      if (role != Role::values) collect_sources(*own, user.inputs[which], role, names);
      for (const std::string& name : names) {
        const auto place = std::ranges::find(tensors, name, &TensorSpec::name) - tensors.begin();
        TensorSpec& spec = specs[place];
        spec.role = role;
        if (tensors[place].range || spec.range_formulas) continue;
        if (role == Role::scale) spec.range = kScaleRange;
        if (role != Role::index) continue;
        const Binding binding = bind(*own, test);
        const auto bounds = index_range(binding.shapes[user.inputs[0]], binding.attributes[node]);
        const auto [low, high] = spec.range.value_or(bounds);
        spec.range = {std::max(low, bounds.first), std::min(high, bounds.second)};
      }
    }
  }
  return specs;
}

std::optional<std::string> Domain::refuse_values(const Case& test) const {
  for (const TensorSpec& spec : resolved(test)) {
    const Tensor& tensor = test.tensors.at(spec.name).tensor;
    const int64_t size = spec.read ? tensor.size() : 0;
    if (size > 0 && tensor.bytes.empty()) return fmt::format("{} has no contents", spec.name);
    for (int64_t i = 0; i < size; ++i) {
      if (!spec.allows(tensor.value(i))) {
        return fmt::format("{} cannot hold {}", spec.name, tensor.value(i));
      }
    }
    if (size == 0 || !(spec.sorted || spec.unique)) continue;
    if (auto reason = refuse_order(spec, tensor)) return reason;
  }
  return std::nullopt;
}

}  // namespace kerncheck
