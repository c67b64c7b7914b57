#pragma once

// The backward pass of a random program, written in the ops of the forward one. So the interval
// oracle judges a framework's gradients as it judges any other values.

#include <string>
#include <vector>

#include "core/domain/case.hpp"

namespace kerncheck {

/// A case whose program goes on to compute the gradient of each floating-point input.
struct Adjoint {
  struct Gradient {
    size_t input, step;  ///< The step is called "d" and the input's name.
  };

  Case test;
  std::vector<Gradient> gradients;
};

/// Element `i` of each returned step has the upstream gradient `(7 * i % 11 - 4.5) / 4`. Throws
/// Unsupported for an op that has no rule here, or whose gradient is not unique.
Adjoint differentiate(const Case& test);

}  // namespace kerncheck
