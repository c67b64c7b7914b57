#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/repertoire.hpp"
#include "generators/graphs/steering.hpp"

namespace kerncheck {

/// Thrown where an op does not suit its operand or the framework. Another is then drawn.
struct Misfit {};

inline void require(bool condition) {
  if (!condition) throw Misfit{};
}

/// A program while it is drawn. Every step in it is valid, and has a spelling.
class Draft {
 public:
  /// A tall program has one long axis among short ones, as a batch of vectors has.
  enum class Size : uint8_t { small, medium, tall };

  Draft(const Repertoire& repertoire, const Speller& speller, const Steering& steering,
        Random& choices, Size size);

  /// A copy, since adding steps moves them.
  [[nodiscard]] Step operator[](size_t step) const { return program.steps[step]; }

  /// A first input, of any shape, and of any dtype unless one is given.
  size_t start(std::optional<DType> given = {});
  /// Throws Misfit. The dtype is by default that of the first input.
  size_t add(std::string_view op, std::vector<size_t> inputs, StepOptions options = {},
             std::optional<DType> dtype = {});
  /// A value to go beside an operand: an earlier step where one fits, which makes a join.
  size_t partner(const Shape& shape, DType dtype);
  /// A leaf that is no data, such as an index or a scale, and serves one step.
  size_t setting(const Shape& shape, DType dtype);
  size_t constant(const Shape& shape, DType dtype);
  /// Forgets the steps from `count` on.
  void truncate(size_t count);

  int64_t extent();
  /// Throws Misfit for a scalar.
  int64_t axis(int64_t rank);
  int64_t between(int64_t low, int64_t high) { return low + random.below(high - low + 1); }
  /// A shape that broadcasts to this one.
  Shape narrowed(Shape shape);
  /// One of the target's that goes with those in the program.
  DType dtype();
  DType index_dtype() { return random.one_in(3) ? DType::i64 : DType::i32; }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[random.below(std::ssize(items))];
  }

  Random& random;
  Program program;
  std::vector<size_t> values;  ///< The steps that hold data.

 private:
  size_t leaf(const Shape& shape, DType dtype, Step::Leaf kind);
  size_t data(const Shape& shape, DType dtype, bool may_be_constant);
  size_t fresh(const Shape& shape, DType dtype, bool may_be_constant);
  void spell(Step& step);

  const Repertoire& repertoire_;
  const Speller& speller_;
  const Steering& steering_;
  Size size_;
  DType half_;
};

}  // namespace kerncheck
