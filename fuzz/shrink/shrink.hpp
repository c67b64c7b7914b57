#pragma once

// Shrinks the inputs of a failing case: its sizes, layouts and values.

#include <functional>

#include "core/domain/domain.hpp"

namespace kerncheck {

/// Effort is counted in elements run, not in time, so that a seed shrinks the same way everywhere.
inline constexpr double kShrinkEffort = 4e7;

/// The smallest case found for which `fails` holds: least dimensions, then starts, strides and
/// values. `fails` must hold for `test`, and must itself refuse cases that are not allowed.
Case shrink(const Domain& domain, Case test, const std::function<bool(const Case&)>& fails,
            double effort = kShrinkEffort);

/// As `shrink`, but the elements that remain keep their values.
Case shrink_shapes(const Domain& domain, Case test, const std::function<bool(const Case&)>& fails,
                   double effort);

}  // namespace kerncheck
