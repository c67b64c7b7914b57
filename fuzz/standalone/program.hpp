#pragma once

#include <filesystem>
#include <string>

#include "fuzz/examiner.hpp"

namespace kerncheck {

/// The text of a CUDA program at `path` that runs a finding's case on a GPU, with no kerncheck. It
/// includes the kernel's source, and exits 1 while the bug is there. Throws InputError unless the
/// target's kernel is in a CUDA source.
std::string standalone_program(Examiner& examiner, const Finding& finding,
                               const std::filesystem::path& path);

}  // namespace kerncheck
