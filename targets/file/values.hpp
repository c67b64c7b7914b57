#pragma once

// Readers for the kinds of value that several sections of a target file hold. Each throws
// InputError with the file, the line and the cause. Paths are relative to `folder`, the target
// file's own.

#include <filesystem>
#include <initializer_list>

#include "targets/file/target_file.hpp"
#include "targets/file/toml_value.hpp"

namespace kerncheck {

/// A number, or an expression in quotes.
SyntaxNode read_formula(const TomlValue& value);
/// A formula, or a list of them for a struct argument.
FormulaSetting read_setting(const TomlValue& value);
/// A list of settings, such as `args`.
std::vector<FormulaSetting> read_settings(const TomlValue& value);
/// One to three sizes, such as `grid`.
std::vector<FormulaSetting> read_extent(const TomlValue& value);
/// The position of the value's word among `kinds`.
size_t read_choice(const TomlValue& value, std::initializer_list<std::string_view> kinds);

/// The canonical form of `path`, which `value` names and which must be a file.
std::string existing_file(const TomlValue& value, const std::filesystem::path& path);
/// "module:name", or "file.py:name" with the file's path made absolute.
std::string read_function_name(const TomlValue& value, const std::filesystem::path& folder);
/// A table that describes a Python function, or only the function's name.
PythonSection read_python(const TomlValue& value, const std::filesystem::path& folder);

}  // namespace kerncheck
