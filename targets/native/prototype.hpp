#pragma once

#include <vector>

#include "targets/arguments.hpp"
#include "targets/native/native_section.hpp"

namespace kerncheck::native {

/// The types that a C function takes and returns.
struct Prototype {
  ParameterType result;  ///< Of size 0 for void.
  std::vector<ParameterType> parameters;
};

/// From the section's signature. Without one, tensors are pointers and whole numbers are 64 bits
/// wide, which also suits an `int`. Throws InputError for a type that it cannot tell.
Prototype prototype_of(const NativeSection& section, const Domain& domain);

}  // namespace kerncheck::native
