#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace kerncheck {

inline constexpr size_t kMaxSteps = 64;

using Option = std::variant<int64_t, std::vector<int64_t>, std::string>;
using StepOptions = std::map<std::string, Option, std::less<>>;

/// One value of a program: an op of the spec language, or with no op a leaf. A leaf's elements are
/// in the case, under its name.
struct Step {
  /// A constant is compiled into the program. A weight is a model's parameter.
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

/// A graph as a framework runs it. Steps come after their inputs.
struct Program {
  std::vector<Step> steps;
  std::string mode;       ///< How the framework runs it, such as "eager" or "jit".
  bool stepwise = false;  ///< Each step runs on its own, so that its inputs can be observed.

  /// The steps whose values come back from a run.
  [[nodiscard]] std::vector<size_t> results() const;
  /// A step and all that it depends on, in order.
  [[nodiscard]] std::vector<size_t> behind(size_t step) const;
  [[nodiscard]] size_t op_count() const;
  /// "tile(x0, reps=[1, 2])"
  [[nodiscard]] std::string expression(size_t step) const;
  /// Drops the steps that nothing returned depends on.
  void prune();

  bool operator==(const Program&) const = default;
};

}  // namespace kerncheck
