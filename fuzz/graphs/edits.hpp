#pragma once

#include <functional>
#include <optional>

#include "core/outcome.hpp"
#include "core/repertoire.hpp"
#include "fuzz/resize.hpp"

namespace kerncheck {

// Changes to a case with a graph. After any of them, `settled` makes it whole again.

/// Makes a step a leaf, with the value that it was seen to have if there is one.
void cut(Case& test, size_t step, Step::Leaf leaf, const Outputs& seen);
/// Makes all that read a step read another.
void bypass(Program& program, size_t step, size_t other);
/// Picks an extent by its leaf and by how far its axis is from the last.
using AxisFilter = std::function<bool(size_t leaf, int64_t from_end)>;
void change_extents(Program& program, int64_t from, int64_t to, const AxisFilter& filter);
/// From every leaf that has a 1 there, or only from one of them.
void drop_axis(Case& test, int64_t from_end, std::optional<size_t> only);
void change_dtype(Case& test, DType from, DType to);
/// Numbers the steps from 0 again.
void rename(Case& test);

/// With no dead steps, and with shapes, options, spellings and contents that fit each other.
/// Nothing if there is no such case.
std::optional<Case> settled(Case test, const Repertoire& repertoire, const Speller& speller,
                            Crop crop = {});

}  // namespace kerncheck
