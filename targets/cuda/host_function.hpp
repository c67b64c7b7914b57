#pragma once

#include "targets/file/toml_value.hpp"
#include "targets/kinds.hpp"

namespace kerncheck::cuda {

/// For a [cuda] section that names a host `function`, which launches kernels itself. It is built
/// into a library, and called on the virtual GPU.
std::shared_ptr<const CodeSection> read_host_function(const TomlValue& section,
                                                      const std::filesystem::path& folder);

}  // namespace kerncheck::cuda
