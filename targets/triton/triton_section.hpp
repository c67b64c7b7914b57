#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "targets/cuda/cuda_section.hpp"

namespace kerncheck::triton {

/// What a target file's [triton] section says: which `@triton.jit` function to test, and how to
/// launch it for a case.
struct TritonSection {
  std::string function;              ///< "module:name", or "file.py:name" with an absolute path.
  std::vector<FormulaSetting> args;  ///< By position, unless `names` has the name of each.
  std::vector<std::string> names;
  std::optional<FormulaSetting> warps, stages;
  std::string where;
  std::map<std::string, std::string> env;  ///< Set before the function's module is imported.
  cuda::CudaSection launch;                ///< Holds the grid, the arch and the tensor cores.
};

}  // namespace kerncheck::triton
