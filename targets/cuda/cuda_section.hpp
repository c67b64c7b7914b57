#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "targets/file/target_file.hpp"

namespace kerncheck::cuda {

/// What a target file's [cuda] section says: where the kernel is, how to compile it, and how to
/// launch it for a case. A Triton kernel gets one too, filled in as each variant is compiled.
struct CudaSection {
  std::filesystem::path source;  ///< A .cu or a .ptx file.
  std::string kernel;
  std::vector<std::string> flags;
  std::string arch = "sm_80";
  std::vector<FormulaSetting> grid, block, args;
  FormulaSetting shared{SyntaxNode::of(int64_t{0})};  ///< Dynamic shared memory, in bytes.
  std::vector<std::string> host_resets;  ///< The variables that the host resets before each launch.
  std::string kernel_where, args_where, resets_where;  ///< "file:line", for errors.
  std::string tensor_cores;    ///< "a100", "ada" or "h100": whose arithmetic the executor follows.
  bool lanes_in_step = false;  ///< See ptx::Launch.

  [[nodiscard]] bool is_ptx() const { return source.extension() == ".ptx"; }
};

/// Reads the keys that [cuda] and [triton] share: `arch`, `tensor_cores` and `grid`.
void read_launch(const TomlValue& value, CudaSection& cuda);

}  // namespace kerncheck::cuda
