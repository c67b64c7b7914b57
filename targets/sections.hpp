#pragma once

#include "targets/target_file.hpp"
#include "targets/toml_value.hpp"

namespace kerncheck {

// The parts of a target file that name code. Paths in them are relative to `folder`.

CudaSection read_cuda(const TomlValue& value, const std::filesystem::path& folder);
NativeSection read_native(const TomlValue& value, const std::filesystem::path& folder);
/// A table, or only the function's name.
PythonSection read_python(const TomlValue& value, const std::filesystem::path& folder);

/// A number, or an expression in quotes.
Syntax formula(const TomlValue& value);

/// Throws InputError for anything but a TOML file within the limit on size.
TomlValue read_target_toml(const std::filesystem::path& path);

}  // namespace kerncheck
