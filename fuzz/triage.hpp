#pragma once

#include <functional>
#include <optional>

#include "fuzz/examiner.hpp"
#include "fuzz/shrink.hpp"

namespace kerncheck {

/// Whether `test` is allowed, and shows a defect with this signature.
bool shows(Examiner& examiner, const Case& test, const std::string& signature);

/// Shrinks a finding while it keeps its signature, and confirms the result. Returns nothing if the
/// defect does not survive that. `should_stop` cuts the shrinking short.
std::optional<Finding> triage(Examiner& examiner, const Finding& raw,
                              const std::function<bool()>& should_stop,
                              double effort = kShrinkEffort);

/// Whether a confirmed finding's case goes right in some runs, or in a new process.
bool is_flaky(Examiner& examiner, const Finding& finding);

/// A wrong value may come from a load that strays into the next row. With a gap between the rows,
/// the same load shows itself, and its line. Returns that finding, not yet shrunk, if there is one.
std::optional<Finding> with_gaps(Examiner& examiner, const Finding& wrong_value);

/// Whether two shrunk findings are symptoms of one mistake.
bool same_cause(const Finding& a, const Finding& b);
/// Makes one finding of two with the same cause.
void absorb(Finding& kept, Finding other);

}  // namespace kerncheck
