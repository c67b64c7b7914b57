#pragma once

#include "targets/target_file.hpp"
#include "targets/toml_value.hpp"

namespace kerncheck {

// The parts of a target file that name code. Paths in them are relative to `folder`.

CudaSection read_cuda(const TomlValue& value, const std::filesystem::path& folder);
/// What the two kinds of GPU kernel have in common goes into `launch`.
TritonSection read_triton(const TomlValue& value, const std::filesystem::path& folder,
                          CudaSection& launch);
NativeSection read_native(const TomlValue& value, const std::filesystem::path& folder);
/// A table, or only the function's name.
PythonSection read_python(const TomlValue& value, const std::filesystem::path& folder);

/// The position of a word among `kinds`.
size_t kind_of(const TomlValue& value, std::initializer_list<std::string_view> kinds);
/// A number, or an expression in quotes.
Syntax formula(const TomlValue& value);

/// Throws InputError for anything but a TOML file within the limit on size.
TomlValue read_target_toml(const std::filesystem::path& path);

}  // namespace kerncheck
