#pragma once

// Translates the steps of a Program into the Graph that the oracle judges by. Each function throws
// InputError for a step that is not valid.

#include "core/spec/graph.hpp"

namespace kerncheck {

/// One step's op with its evaluated attributes, and the shapes of its inputs and its result.
struct BoundStep {
  const OpDef* op;
  Attributes attributes;
  std::vector<Shape> inputs;
  Shape shape;
  double work;  ///< See ShapeBinding::work.
};

BoundStep bind_step(const Program& program, size_t step);

/// The graph whose one output is the step. If `alone`, the graph holds only this step and reads the
/// step's inputs as tensors. Otherwise it starts from the program's leaves.
Graph lower(const Program& program, size_t step, bool alone);

/// Checks a program that came from a file: its steps must be well formed and in order, have the
/// shapes that their ops give, and have contents for every leaf.
void require_sound_program(const Case& test);

}  // namespace kerncheck
