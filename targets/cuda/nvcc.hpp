#pragma once

// Finds nvcc, and with it compiles CUDA to PTX and assembles PTX for a GPU. Results are cached.

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace kerncheck::cuda {

/// These throw Unsupported if there is no nvcc on PATH.
std::filesystem::path find_nvcc();
std::string describe_nvcc();
std::string nvcc_version();
/// The folders whose headers belong to the toolkit or the system, and not to the user.
std::vector<std::string> toolkit_folders();

/// What one run of nvcc gave.
struct Compilation {
  std::string ptx;  ///< Or what another phase gives, such as a library. Empty if it failed.
  std::string diagnostics;
  /// A hash of each of the user's files that it read, and of any flags from the environment.
  std::set<uint64_t> inputs;
};

/// Compiles `text` with `folder` as the working directory. The cache is keyed on the preprocessor's
/// output, so it notices every change that the compiler would.
Compilation compile(const std::string& text, const std::vector<std::string>& flags,
                    const std::filesystem::path& folder, const char* phase = "-ptx");

/// What ptxas made of one kernel.
struct Assembly {
  std::string errors;  ///< Empty if it took the kernel.
  int registers = 0;   ///< Of each thread.
};

/// Runs ptxas on the kernel `entry`, as nvcc would with these flags.
Assembly assemble(const std::string& ptx, const std::string& entry,
                  const std::vector<std::string>& flags, const std::filesystem::path& folder);

}  // namespace kerncheck::cuda
