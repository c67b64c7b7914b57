#pragma once

#include <string>
#include <vector>

#include "targets/file/target_file.hpp"

namespace kerncheck::native {

/// What a target file's [native] section says: which C function of a shared library to test, and
/// how to call it.
struct NativeSection {
  std::string library, function;
  std::string signature;  ///< Its C prototype, if that is given.
  std::vector<FormulaSetting> args;
  std::string returns;  ///< The output that is its return value, if any.
  std::string where;
};

/// Loads the library into this process, and returns the function's address. Throws InputError if
/// either is not there.
void* load_function(const NativeSection& section);

}  // namespace kerncheck::native
