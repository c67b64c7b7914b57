#pragma once

#include "targets/target.hpp"

namespace kerncheck::native {

/// For a file with a [native] section. The library is loaded only in child processes.
std::unique_ptr<Target> open(TargetFile file, DeviceChoice device);

/// Loads the library into this process. Throws InputError if it or the function is not there.
void* load_function(const NativeSection& section);

}  // namespace kerncheck::native
