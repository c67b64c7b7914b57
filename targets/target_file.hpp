#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/domain.hpp"
#include "core/limits.hpp"

namespace kerncheck {

inline constexpr uintmax_t kMaxTargetFileMib = 1;

/// A formula, or for a struct argument a list of them.
struct Setting {
  Syntax value;
  std::string text;
  std::string where;  ///< "file:line"
};

struct CudaSection {
  std::filesystem::path source;
  std::string kernel;
  std::vector<std::string> flags;
  std::string arch = "sm_80";
  std::vector<Setting> grid, block, args;
  Setting shared{Syntax::of(int64_t{0})};
  std::string kernel_where, args_where;
  std::string tensor_cores;    ///< "a100" or "h100": whose arithmetic the executor follows.
  bool lanes_in_step = false;  ///< See ptx::Launch.
};

/// A `@triton.jit` function. Its grid, arch and tensor cores are in the file's CudaSection.
struct TritonSection {
  std::string function;
  /// By position, or with `names` by name.
  std::vector<Setting> args;
  std::vector<std::string> names;
  std::optional<Setting> warps, stages;
  std::string where;
  std::map<std::string, std::string> env;  ///< Set before its module is imported.
};

/// A C function in a shared library.
struct NativeSection {
  std::string library, function;
  std::string signature;  ///< Its C prototype, if given.
  std::vector<Setting> args;
  std::string returns;  ///< The output that is its result, if any.
  std::string where;
};

/// A Python function under test, or a reference.
struct PythonSection {
  std::string function;  ///< "module:name", or "file.py:name" with an absolute path.
  std::string arrays;    ///< Empty if it is to be found out.
  std::optional<std::vector<Setting>> args;
  bool audit = false;  ///< For a reference: it is run and judged too.
  std::string where;
  std::vector<std::string> compiled_for;  ///< Dimensions whose every combination is compiled anew.
};

/// It has at most one of `cuda.source`, `triton`, `native` and `python`.
struct TargetFile {
  std::filesystem::path path;  ///< Absolute.
  std::string name;
  Domain domain;
  CudaSection cuda;
  std::optional<NativeSection> native;
  std::optional<PythonSection> python;
  /// With no spec, the graph is empty and no tensor is an output until this is opened.
  std::optional<PythonSection> reference;
  std::optional<TritonSection> triton;
  Limits limits;  ///< From the command line.
};

/// Throws InputError with the file, the line and the cause. No key is ever ignored.
TargetFile read_target_file(const std::filesystem::path& path);
/// The same, for text that stands for a file at `path`.
TargetFile parse_target_file(const std::string& text, const std::filesystem::path& path);

/// Sets which tensors are read and assigned, and throws InputError where their keys disagree.
void assign_outputs(Domain& domain, const std::function<bool(const std::string&)>& is_output,
                    const std::function<bool(const std::string&)>& is_read);

}  // namespace kerncheck
