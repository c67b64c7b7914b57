#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/domain/domain.hpp"
#include "core/domain/limits.hpp"

namespace kerncheck {

class CodeSection;
struct TomlValue;

inline constexpr uintmax_t kMaxTargetFileMib = 1;

/// A value in a target file that is worked out anew for each case, such as "cdiv(n, 256)" in
/// `grid`. For a struct argument it is a list of such formulas.
struct FormulaSetting {
  SyntaxNode value;
  std::string text;   ///< As the user wrote it.
  std::string where;  ///< "file:line"
};

/// What a target file says of a Python function: the one under test, a reference, or a propagator.
struct PythonSection {
  std::string function;  ///< "module:name", or "file.py:name" with an absolute path.
  std::string arrays;    ///< "numpy", "torch" or "jax"; empty if that is to be found out.
  std::optional<std::vector<FormulaSetting>> args;
  bool audit = false;  ///< For a reference: it is run and judged too.
  std::string where;
  std::vector<std::string> compiled_for;  ///< Dimensions whose every combination is compiled anew.

  /// The part of `function` before the name, which is a file unless it is a module.
  [[nodiscard]] std::filesystem::path source_file() const {
    return function.substr(0, function.rfind(':'));
  }
};

/// The contents of a target file: which inputs are allowed, what the results must be, and which
/// code is to be tested.
struct TargetFile {
  std::filesystem::path path;  ///< Absolute.
  std::string name;
  Domain domain;
  /// The section such as [cuda]. Null if there is none, which serves for judging saved tensors.
  std::shared_ptr<const CodeSection> code;
  /// If there is no spec, the domain has no graph and no outputs until this reference is opened.
  std::optional<PythonSection> reference;
  Limits limits;  ///< From the command line.
};

/// Throws InputError with the file, the line and the cause. No key is ever ignored.
TargetFile read_target_file(const std::filesystem::path& path);
/// As read_target_file, for text that stands for a file at `path`.
TargetFile parse_target_file(const std::string& text, const std::filesystem::path& path);
/// The file as plain TOML. Throws InputError for anything but TOML within the limit on size.
TomlValue read_target_toml(const std::filesystem::path& path);

/// Sets which tensors are read and assigned, and throws InputError where their keys disagree.
void assign_outputs(Domain& domain, const std::function<bool(const std::string&)>& is_output,
                    const std::function<bool(const std::string&)>& is_read);

}  // namespace kerncheck
