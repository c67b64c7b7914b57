#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "targets/file/target_file.hpp"

namespace kerncheck {

/// A target that can be named on the command line with no file, as in `kerncheck fuzz jax`.
struct BuiltInTarget {
  std::string_view name;
  std::string_view tests;
  std::string_view arrays;  ///< The framework that a worker imports before it forks.
  std::string_view file;    ///< Its target file, unless it takes graphs.
};

std::span<const BuiltInTarget> built_in_targets();
/// The file behind a built-in target's name, or else `target` itself.
std::filesystem::path target_path(const std::filesystem::path& target);

/// Names a target that takes whole graphs, before it is opened: a built-in framework, or a file
/// that names the user's own tag propagator.
struct GraphTargetSpec {
  std::string name;
  std::filesystem::path file;  ///< Empty for a built-in.
  PythonSection python;
};

/// Nothing if `target` is the file of a kernel. Throws InputError if it is no target at all.
std::optional<GraphTargetSpec> find_graph_target(const std::string& target);

}  // namespace kerncheck
