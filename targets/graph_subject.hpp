#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "targets/target_file.hpp"

namespace kerncheck {

struct BuiltIn {
  std::string_view name;
  std::string_view tests;
  std::string_view arrays;  ///< The framework that a worker imports before it forks.
  std::string_view file;    ///< Its target file, unless it takes graphs.
};

std::span<const BuiltIn> built_in_targets();
/// The file behind a built-in target's name, or else `target` itself.
std::filesystem::path target_path(const std::filesystem::path& target);

/// A target that takes whole graphs: a built-in one, or a file that names a propagator.
struct GraphSubject {
  std::string name;
  std::filesystem::path file;  ///< Empty for a built-in.
  PythonSection python;
};

/// Nothing if `target` is the file of a kernel. Throws InputError if it is no target at all.
std::optional<GraphSubject> find_graph_subject(const std::string& target);

}  // namespace kerncheck
