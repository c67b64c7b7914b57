#pragma once

#include "core/graph.hpp"

namespace kerncheck {

// What a program's steps mean, as graphs. Each function throws InputError for a step that is not
// valid.

/// A step's op, applied to its inputs.
struct BoundStep {
  const OpDef* op;
  Attributes attributes;
  std::vector<Shape> inputs;
  Shape shape;
  double work;  ///< See Binding::work.
};

BoundStep bind_step(const Program& program, size_t step);

/// The graph whose one output is the step. If `alone`, the step's own inputs are its tensors, and
/// otherwise the program's leaves are.
Graph lower(const Program& program, size_t step, bool alone);

/// Requires whole steps in order, the shapes that their ops give, and contents for the leaves.
void require_sound_program(const Case& test);

}  // namespace kerncheck
