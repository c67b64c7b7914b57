#pragma once

// What `kerncheck run` and the virtual GPUs in its command's processes say to each other.
//
// The settings come in one environment variable, as JSON. Each process then connects to a local
// socket, and sends events as lines of JSON. The event `finding` is answered with one line: the
// finding as a user should read it, or an empty string if the baseline has it.

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace kerncheck::runtime {

inline constexpr const char* kSettingsVariable = "KERNCHECK_VIRTUAL_GPU";

struct Settings {
  std::string socket;  ///< Its name in the abstract namespace. Empty in a search's worker.
  int arch = 80;
  uint64_t seed = 0;
  std::vector<std::string> kernels;  ///< Patterns for the names of those to check. Empty for all.
  int64_t max_launches = 0;          ///< Of each kernel that are checked in a process. 0 for all.
  std::string ptxas;
  std::vector<std::string>
      library_folders;          ///< Parts of the paths of sources that are not the user's.
  std::string control_library;  ///< For Python, which loads it by this path.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, socket, arch, seed, kernels, max_launches, ptxas,
                                   library_folders, control_library)

/// One call on the host's stack: a line of Python, or else an address in a program or a library.
struct Frame {
  std::string file;
  int line = 0;
  std::string function;
  uint64_t offset = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, file, line, function, offset)

/// All the kernels of a process share this many counters of coverage.
inline constexpr size_t kCoverageCounters = 1 << 14;

/// The target of a finding that concerns no kernel.
inline constexpr const char* kCommandTarget = "command";

}  // namespace kerncheck::runtime
