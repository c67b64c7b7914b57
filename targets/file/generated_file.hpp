#pragma once

// The target files that `verify` and `sweep` write, so that their findings can be replayed. Such a
// file names the user's code by absolute paths, and its first line says where it was written.

#include <filesystem>
#include <string>

#include "targets/file/toml_value.hpp"

namespace kerncheck {

/// Writes NAME.toml in `folder`, and returns its path. If another file has that name, it goes into
/// a folder below instead.
std::filesystem::path write_generated_target(std::filesystem::path folder, const std::string& name,
                                             const std::string& text);

/// If the file at `path` is a generated one that has been moved, points `root` at the code in the
/// checkout around it.
void follow_generated_target(TomlValue& root, const std::filesystem::path& path);

}  // namespace kerncheck
