#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ptx/module.hpp"
#include "targets/target_file.hpp"

namespace kerncheck::cuda {

/// The type of a kernel's parameter, or of a field of one.
struct ParameterType {
  /// `raw` is an integer or a pointer, where only the PTX is known and it does not say which.
  enum class Kind : uint8_t {
    other,
    signed_int,
    unsigned_int,
    boolean,
    ieee,
    bfloat,
    pointer,
    raw
  };

  Kind kind = Kind::other;
  size_t size = 0;
  size_t align = 1;
  Kind pointee = Kind::other;
  size_t pointee_size = 0;
  std::vector<ParameterType> fields;  ///< Known only where `args` gives a list.
};

/// A kernel as PTX, with the types that its source gives its parameters.
struct Compiled {
  std::string ptx;
  ptx::Module module;
  std::string entry;
  std::vector<ParameterType> parameters;
};

/// Throws InputError for a compile error or a kernel that is not there.
Compiled compile_kernel(const TargetFile& file);

}  // namespace kerncheck::cuda
