#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kerncheck::cuda {

inline constexpr uintmax_t kMaxPtxMib = 256;

/// Both throw Unsupported if there is no nvcc on PATH.
std::filesystem::path find_nvcc();
std::string describe_nvcc();
std::string nvcc_version();

struct Compilation {
  std::string ptx;  ///< Empty if it failed.
  std::string diagnostics;
};

/// Compiles `text` with `folder` as the working directory. The result is cached until the text,
/// the flags, nvcc or the contents of any included file change.
Compilation compile(const std::string& text, const std::vector<std::string>& flags,
                    const std::filesystem::path& folder);

}  // namespace kerncheck::cuda
