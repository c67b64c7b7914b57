#include "core/ops/op_def.hpp"

#include <algorithm>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {

double Attributes::real(std::string_view name, double otherwise) const {
  const auto found = values.find(name);
  return found == values.end() ? otherwise : found->second.front();
}

int64_t Attributes::integer(std::string_view name, int64_t otherwise) const {
  return values.contains(name) ? integers(name).front() : otherwise;
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  std::vector<int64_t> result;
  if (const auto found = values.find(name); found != values.end()) {
    for (const double value : found->second) {
      result.push_back(static_cast<int64_t>(std::clamp(value, -0x1p53, 0x1p53)));
    }
  }
  return result;
}

size_t Attributes::axis(size_t rank) const {
  const int64_t given = integer("axis", -1);
  const auto count = static_cast<int64_t>(rank);
  if (given < -count || given >= count) throw InputError("no axis {} in rank {}", given, rank);
  return static_cast<size_t>((given + count) % count);
}

const DTypeInfo* Attributes::dtype(std::string_view name) const {
  static constexpr DTypeInfo kTensorFloat{DType::f32, "tf32", "", 19, true, &kTf32};
  if (!values.contains(name)) return nullptr;
  return real(name, 0) == kTf32Code ? &kTensorFloat : &all_dtypes()[integer(name, 0)];
}

bool OpDef::has_attribute(std::string_view attribute) const {
  return std::ranges::find(attributes, attribute, &AttributeDef::name) != attributes.end();
}

std::string OpDef::usage() const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < max_inputs - named_inputs.size(); ++i) {
    const char letter = static_cast<char>('a' + i);
    parts.push_back(i == 3 ? "..."
                           : fmt::format(fmt::runtime(i < min_inputs ? "{}" : "[{}]"), letter));
    if (i == 3) break;
  }
  for (const NamedInput& input : named_inputs) parts.push_back(fmt::format("{}=", input.name));
  for (const AttributeDef& attribute : attributes) {
    parts.push_back(fmt::format("{}={}", attribute.name, join(attribute.words, "|")));
  }
  return fmt::format("{}({})", name, join(parts));
}

const std::vector<OpDef>& all_ops() {
  static const std::vector<OpDef> all = [] {
    std::vector<OpDef> list;
    for (const auto add :
         {ops::add_movement, ops::add_arranging, ops::add_arithmetic, ops::add_indexing,
          ops::add_slices, ops::add_products, ops::add_quantization}) {
      add(list);
    }
    std::ranges::sort(list, {}, &OpDef::name);
    return list;
  }();
  return all;
}

const OpDef& find_op(std::string_view name) {
  if (name == "TODO") throw InputError("replace TODO(...) by what the kernel computes");
  const auto op = std::ranges::find(all_ops(), name, &OpDef::name);
  if (op == all_ops().end()) {
    throw InputError("unknown op '{}'; the ops are {}", name, join(all_ops(), ", ", &OpDef::name));
  }
  return *op;
}

}  // namespace kerncheck
