#pragma once

// A generated graph in the form that a framework runs it. Unlike a Graph, it has fixed shapes and
// dtypes, and says how to write each op.

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/numeric/dtype.hpp"
#include "core/tensor/shape.hpp"

namespace kerncheck {

inline constexpr size_t kMaxSteps = 64;

/// The value of an op's attribute: a number, a list of numbers or a word.
using Option = std::variant<int64_t, std::vector<int64_t>, std::string>;
using StepOptions = std::map<std::string, Option, std::less<>>;

/// One value of a program: the result of an op of the spec language, or a leaf if `op` is empty. A
/// leaf's elements are in the Case, under the step's name.
struct Step {
  /// How a leaf reaches the program: as an argument, compiled in, or as a model's parameter.
  enum class Leaf : uint8_t { input, constant, weight };

  std::string name;
  std::string op;
  std::vector<size_t> inputs;
  StepOptions options;
  DType dtype = DType::f32;
  Shape shape;
  Leaf leaf = Leaf::input;
  std::string spelling;  ///< Which of the framework's ways to write the op.
  std::string context;   ///< What the op sits under, such as "scan"; or nothing.
  bool returned = false;

  [[nodiscard]] bool is_leaf() const { return op.empty(); }
  [[nodiscard]] int64_t rank() const { return std::ssize(shape); }

  /// "x0" for an input, and likewise c, w, or t for an op.
  [[nodiscard]] std::string name_at(size_t number) const {
    return (is_leaf() ? "xcw"[static_cast<size_t>(leaf)] : 't') + std::to_string(number);
  }

  bool operator==(const Step&) const = default;
};

/// A list of steps for a framework to run, in which each step comes after its inputs.
struct Program {
  std::vector<Step> steps;
  std::string mode;       ///< How the framework runs it, such as "eager" or "jit".
  bool stepwise = false;  ///< Each step runs on its own, so that its inputs can be observed.

  /// The steps whose values come back from a run.
  [[nodiscard]] std::vector<size_t> results() const;
  /// A step and all that it depends on, in order.
  [[nodiscard]] std::vector<size_t> behind(size_t step) const;
  [[nodiscard]] size_t op_count() const;
  /// The step in the spec language, such as "tile(x0, reps=[1, 2])".
  [[nodiscard]] std::string expression(size_t step) const;
  /// Drops the steps that nothing returned depends on.
  void prune();

  bool operator==(const Program&) const = default;
};

}  // namespace kerncheck
