#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ptx/module.hpp"
#include "targets/arguments.hpp"

namespace kerncheck::cuda {

using kerncheck::ParameterType;

/// A kernel as PTX, with the types that its source gives its parameters.
struct Compiled {
  std::string ptx;
  ptx::Module module;
  std::string entry;
  std::vector<ParameterType> parameters;
  std::vector<std::string> libraries;  ///< Folders whose source lines are not the user's.
};

/// Throws InputError for a compile error or a kernel that is not there.
Compiled compile_kernel(const TargetFile& file);

}  // namespace kerncheck::cuda
