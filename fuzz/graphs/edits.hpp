#pragma once

#include <functional>
#include <optional>

#include "core/graphs/capabilities.hpp"
#include "core/results/outcome.hpp"
#include "fuzz/shrink/resize.hpp"

namespace kerncheck {

// The changes that GraphShrinker tries on a failing graph. Each may leave the case inconsistent,
// and `settled` then repairs it.

/// Makes a step a leaf, with the value that it was seen to have if there is one.
void cut(Case& test, size_t step, Step::Leaf leaf, const Outputs& seen);
/// Makes every step that reads `step` read `other` instead.
void bypass(Program& program, size_t step, size_t other);
/// Picks an extent by its leaf and by how far its axis is from the last.
using AxisFilter = std::function<bool(size_t leaf, int64_t from_end)>;
void change_extents(Program& program, int64_t from, int64_t to, const AxisFilter& filter);
/// Removes an axis of size 1, counted from the end, from every leaf that has one there or from
/// `only`.
void drop_axis(Case& test, int64_t from_end, std::optional<size_t> only);
void change_dtype(Case& test, DType from, DType to);
/// Numbers the steps from 0 again.
void rename(Case& test);

/// The case with no dead steps, and with shapes, options, spellings and contents that fit each
/// other. Nothing if there is no such case.
std::optional<Case> settled(Case test, const GraphCapabilities& capabilities,
                            const SpellingLookup& spellings_for, Crop crop = {});

}  // namespace kerncheck
