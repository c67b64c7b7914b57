#pragma once

// The steps that turn a kernel's first failing case into a finding worth reporting.

#include <optional>

#include "fuzz/kernels/kernel_runner.hpp"
#include "fuzz/shrink/shrink.hpp"

namespace kerncheck {

/// Whether `test` is allowed, and shows a defect with this signature. The second judge is asked
/// only with `both_judges`.
bool shows(KernelRunner& runner, const Case& test, const std::string& signature,
           bool both_judges = false);

/// Shrinks a finding while it keeps its signature, and confirms the result. Returns nothing if the
/// defect does not survive that.
std::optional<Finding> triage(KernelRunner& runner, const Finding& raw,
                              double effort = kShrinkEffort);

/// Whether a confirmed finding's case goes right in some runs, or in a new process.
bool is_flaky(KernelRunner& runner, const Finding& finding);

/// A wrong value may come from a load that strays into the next row. With a gap between the rows,
/// the same load shows itself, and its line. Returns that finding, not yet shrunk, if there is one.
std::optional<Finding> find_stray_load(KernelRunner& runner, const Finding& wrong_value);

}  // namespace kerncheck
