#pragma once

// One launch of a whole program, with its code and the memory that it used, so that it can be run
// again without the program.

#include <optional>
#include <string>
#include <vector>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// A launch stalls after this many warp instructions, and must then be proved to hang.
inline constexpr uint64_t kStepsBeforeHangProof = 2'000'000;

/// The PTX of one kernel, and what else its decoding needs.
struct KernelText {
  std::string ptx, module_name, entry;
  std::vector<std::string> library_folders;

  /// `module` is `ptx`, parsed.
  [[nodiscard]] DecodedKernel decode(const Module& module) const;
};

/// The launch that has just run, as it was before it ran. Empty if its memory is not of modest
/// size.
std::string save_launch(const KernelText& text, LaunchContext& context);

/// Runs a saved launch with every checker on. It returns the defect that stops it, and otherwise
/// the cause of each undefined value that it leaves in memory and that could not be mere padding.
/// Throws InputError if the text is no saved launch.
std::vector<Defect> replay_launch(const std::string& saved);

}  // namespace kerncheck::ptx
