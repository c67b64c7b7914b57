#pragma once

// Keeps a list of findings free of repeats: one finding for each signature, and one for each cause.

#include <optional>
#include <string>
#include <vector>

#include "core/results/finding.hpp"

namespace kerncheck {

/// Adds a finding, in place of the one with its signature if there is one.
void put_finding(std::vector<Finding>& findings, Finding finding);
/// Removes and returns the finding with this signature, if there is one.
std::optional<Finding> take_finding(std::vector<Finding>& findings, const std::string& signature);

/// Whether two shrunk findings with different signatures are symptoms of one mistake in a kernel.
/// This is never so for graphs, whose signatures already name the ops at fault.
bool same_cause(const Finding& a, const Finding& b);

/// Whether both are of giant cases, and blame the same operation for overflowing.
bool is_same_overflow(const Finding& a, const Finding& b);
/// Makes one finding of two with the same cause. `kept` becomes the more telling of the two, and
/// lists the other under `also_seen_as`.
void absorb(Finding& kept, Finding other);

}  // namespace kerncheck
