// The members of Domain that say which values each tensor may hold.

#include <algorithm>
#include <cmath>

#include "core/domain/domain.hpp"
#include "core/spec/formula.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

// The input tensors that reach a node unchanged, as its parts, or for a scale as its factors.
void collect_sources(const Graph& graph, size_t node, Role role, std::vector<std::string>& names) {
  const Node& origin = graph.nodes[graph.origin(node)];
  if (!origin.tensor.empty()) names.push_back(origin.tensor);
  const auto passes_role =
      role == Role::scale ? OpDef::Combines::as_factors : OpDef::Combines::as_parts;
  if (!origin.op || origin.op->combines != passes_role) return;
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

// Narrows a table's rules by one op that uses the table, since its starts must suit every such op.
void add_start_rules(TensorSpec& spec, const Slicing& slicing, bool is_written, const Case& test) {
  const SliceStartSpec rules = spec.slices.value_or(SliceStartSpec{});
  if (!spec.start_rules) spec.start_rules = {slicing, Shape(slicing.axes(), 1), rules.edges};
  SliceStartRules& start_rules = *spec.start_rules;
  if (info(spec.dtype).format || (rules.edges == Edges::both && !info(spec.dtype).is_signed))
    throw InputError("{} cannot hold these slices' starts", info(spec.dtype).name);
  if (start_rules.slicing.size != slicing.size)
    throw InputError("it starts slices of two sizes; give each a table of its own");
  if (!rules.multiple_of.empty() && rules.multiple_of.size() != slicing.axes())
    throw InputError("multiple_of needs {} entries, one for each sliced axis", slicing.axes());
  for (size_t axis = 0; axis < slicing.axes(); ++axis) {
    int64_t& extent = start_rules.slicing.extents[axis];
    extent = std::min(extent, slicing.extents[axis]);
    if (static_cast<double>(std::max(extent, slicing.size[axis])) > info(spec.dtype).highest())
      throw InputError("{} cannot reach across {} elements", info(spec.dtype).name, extent);
    if (rules.multiple_of.empty()) continue;
    start_rules.multiple_of[axis] = evaluate_integer(rules.multiple_of[axis], test);
    if (start_rules.multiple_of[axis] < 1) throw InputError("multiple_of must be positive");
  }
  start_rules.visits = rules.visits.value_or(is_written ? Visits::runs : start_rules.visits);
}

// The starts that keep a slice inside on every axis. This serves starts that reach the op as
// separate tensors, and so have no rules as one table.
std::pair<double, double> start_range(const Slicing& slicing) {
  int64_t room = slicing.extents[0];
  for (size_t axis = 0; axis < slicing.axes(); ++axis)
    room = std::min(room, slicing.extents[axis] - slicing.size[axis]);
  return {0, static_cast<double>(std::max<int64_t>(room, 0))};
}

bool is_slicing(const Node& node) { return node.op && takes_slices(*node.op); }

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
        const ShapeBinding binding = bind(*own, test);
        const Shape& indexed = binding.shapes[user.inputs[0]];
        std::optional<Slicing> slicing;
        if (is_slicing(user))
          slicing.emplace(indexed, binding.shapes[user.inputs[1]], binding.attributes[node]);
        if (slicing && own->nodes[user.inputs[1]].tensor == name) {
          const bool is_written = user.op->slice_access == OpDef::SliceAccess::writes;
          in_context(fmt::format("{}: tensors.{}", spec.where, name),
                     [&] { add_start_rules(spec, *slicing, is_written, test); });
          continue;
        }
        const auto bounds =
            slicing ? start_range(*slicing) : index_range(indexed, binding.attributes[node]);

        const auto [low, high] = spec.range.value_or(bounds);
        spec.range = {std::max(low, bounds.first), std::min(high, bounds.second)};
      }
    }
  }
  for (const TensorSpec& spec : specs) {
    if (spec.start_rules && (spec.sorted || spec.unique)) {
      throw InputError(
          "{}: {} holds generated starts, which cannot be sorted or unique; use slices.visits, or "
          "give it a range instead of slices",
          spec.where, spec.name);
    }
    if (spec.start_rules && spec.may_expand)
      throw InputError("{}: {} holds generated starts, which cannot be expanded", spec.where,
                       spec.name);
    if (!spec.slices || spec.start_rules) continue;
    if (spec.role == Role::index && spec.range)
      throw InputError("{}: {} has both slices and a range; leave one out", spec.where, spec.name);
    throw InputError(
        "{}: slices is for a tensor that read_slices or write_slices takes as its starts, "
        "and {} is not one",
        spec.where, spec.name);
  }
  return specs;
}

std::optional<std::string> Domain::refuse_slice_starts(const Case& test) const {
  if (std::ranges::none_of(graph.nodes, is_slicing)) return std::nullopt;
  for (const TensorSpec& spec : resolved(test)) {
    if (const auto reason = spec.start_rules ? spec.start_rules->refuse() : std::nullopt) {
      return fmt::format(
          "{}: for {}, {}; raise the low end of the tensor's size, or set slices.edges", spec.where,
          spec.name, *reason);
    }
  }
  return std::nullopt;
}

std::optional<std::string> Domain::refuse_values(const Case& test) const {
  for (const TensorSpec& spec : resolved(test)) {
    if (spec.from) continue;
    const Tensor& tensor = test.tensors.at(spec.name).tensor;
    const int64_t size = spec.read ? tensor.stored_size() : 0;
    if (tensor.period != 0 && (spec.has_order() || test.tensors.at(spec.name).is_expanded()))
      return spec.name + " cannot repeat its values";
    if (size > 0 && tensor.bytes.empty()) return fmt::format("{} has no contents", spec.name);
    for (int64_t i = 0; i < size; ++i) {
      if (!spec.allows(tensor.value(i))) {
        return fmt::format("{} cannot hold {}", spec.name, tensor.value(i));
      }
    }
    if (const TensorSlice& slice = test.tensors.at(spec.name); slice.is_expanded()) {
      TensorSlice repeated = slice;
      repeated.repeat_expanded();
      if (repeated != slice)
        return spec.name + " has a stride of 0, but its values differ along that axis";
    }
    if (spec.start_rules) {
      Tensor repaired = tensor;
      spec.start_rules->repair(repaired);
      if (repaired != tensor) return spec.name + " holds slices that its rules do not allow";
    }
    if (size == 0 || !(spec.sorted || spec.unique)) continue;
    if (auto reason = refuse_order(spec, tensor)) return reason;
  }
  return std::nullopt;
}

}  // namespace kerncheck
