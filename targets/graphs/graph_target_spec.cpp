#include "targets/graphs/graph_target_spec.hpp"

#include <algorithm>
#include <array>

#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "targets/file/values.hpp"

namespace kerncheck {
namespace {

constexpr std::array<BuiltInTarget, 15> kBuiltIns{{
    {"jax", "values, eager and under jit", "jax"},
    {"torch", "values, on shifted and strided inputs", "torch"},
    {"torch-compile", "the same under torch.compile", "torch"},
    {"onnxruntime", "values, with and without optimisation", "numpy"},
    {"qwix", "tags in training, and conversion against training", "jax"},
    {"onnxruntime-qdq", "scales, zero points, axes and dtypes across data movement", "numpy"},
    {"jax-grad", "gradients, eager and under jit", "jax"},
    {"torch-grad", "gradients, on shifted and strided inputs", "torch"},
    {"torch-compile-grad", "the same under torch.compile", "torch"},
    {"pt2e", "scales and zero points through PT2E's prepare and convert", "torch"},
    {"torchao", "the scales of quantized tensors across data movement", "torch"},
    {"litert", "the ranges that LiteRT's quantizer shares across data movement", "numpy"},
    {"pallas", "slice schedules through pallas_call", "jax", "kernels/pallas/pallas.toml"},
    {"pallas-tpu", "the same through the TPU pipeline emitter", "jax",
     "kernels/pallas/pallas-tpu.toml"},
    {"pallas-gpu", "the same through the Mosaic GPU emitter", "jax",
     "kernels/pallas/pallas-gpu.toml"},
}};

// Null if `target` names a file.
const BuiltInTarget* find_built_in(const std::filesystem::path& target) {
  if (target.has_extension() || target.has_parent_path() || is_regular_file(target)) return nullptr;
  const auto* const found = std::ranges::find(kBuiltIns, target.string(), &BuiltInTarget::name);
  if (found != kBuiltIns.end()) return found;
  throw InputError("cannot read {}: there is no such file, and the built-in targets are {}",
                   target.string(), join(kBuiltIns, ", ", &BuiltInTarget::name));
}

}  // namespace

std::span<const BuiltInTarget> built_in_targets() { return kBuiltIns; }

std::filesystem::path target_path(const std::filesystem::path& target) {
  const BuiltInTarget* found = find_built_in(target);
  return found && !found->file.empty() ? data_folder() / found->file : target;
}

std::optional<GraphTargetSpec> find_graph_target(const std::string& target) {
  if (const BuiltInTarget* found = find_built_in(target); found && found->file.empty())
    return GraphTargetSpec{target, {}, {.arrays = std::string(found->arrays), .where = target}};
  const std::filesystem::path path = target_path(target);
  const TomlValue root = read_target_toml(path);
  const TomlValue* tags = root.find("tags");
  if (!tags) return std::nullopt;
  root.allow_keys({"tags"});
  tags->allow_keys({"function", "arrays"});
  const std::filesystem::path file = weakly_canonical(absolute(path));
  return GraphTargetSpec{path.stem(), file, read_python(*tags, file.parent_path())};
}

}  // namespace kerncheck
