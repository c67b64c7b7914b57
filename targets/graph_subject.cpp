#include "targets/graph_subject.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "targets/sections.hpp"

namespace kerncheck {
namespace {

constexpr std::array<BuiltIn, 6> kBuiltIns{{
    {"jax", "values, eager and under jit", "jax"},
    {"torch", "values, on shifted and strided inputs", "torch"},
    {"torch-compile", "the same under torch.compile", "torch"},
    {"onnxruntime", "values, with and without optimisation", "numpy"},
    {"qwix", "tags in training, and conversion against training", "jax"},
    {"onnxruntime-qdq", "scales, zero points, axes and dtypes across data movement", "numpy"},
}};

}  // namespace

std::span<const BuiltIn> built_in_targets() { return kBuiltIns; }

std::optional<GraphSubject> find_graph_subject(const std::string& target) {
  const std::filesystem::path path = target;
  if (!path.has_extension() && !path.has_parent_path() && !is_regular_file(path)) {
    const auto* const found = std::ranges::find(kBuiltIns, target, &BuiltIn::name);
    if (found == kBuiltIns.end()) {
      throw InputError("cannot read {}: there is no such file, and the built-in targets are {}",
                       target, join(kBuiltIns, ", ", &BuiltIn::name));
    }
    return GraphSubject{target, {}, {.arrays = std::string(found->arrays), .where = target}};
  }
  const TomlValue root = read_target_toml(path);
  const TomlValue* tags = root.find("tags");
  if (!tags) return std::nullopt;
  root.allow_keys({"tags"});
  tags->allow_keys({"function", "arrays"});
  const std::filesystem::path file = weakly_canonical(absolute(path));
  return GraphSubject{path.stem(), file, read_python(*tags, file.parent_path())};
}

}  // namespace kerncheck
