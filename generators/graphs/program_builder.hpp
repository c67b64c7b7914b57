#pragma once

// Builds a random Program one step at a time.

#include <optional>
#include <string>
#include <vector>

#include "core/graphs/capabilities.hpp"
#include "generators/graphs/steering.hpp"

namespace kerncheck {

/// Thrown when the op being added does not suit its operand or the framework. The caller then drops
/// the unfinished steps and draws another op.
struct UnsuitableOp {};

/// Throws UnsuitableOp unless the condition holds.
inline void require(bool condition) {
  if (!condition) throw UnsuitableOp{};
}

/// Holds a program while recipes add steps to it, and draws the sizes, dtypes and operands that
/// they need. Each op that `add` accepts is valid, fits the size limit, and has a spelling.
class ProgramBuilder {
 public:
  /// How large a program's tensors may be. A tall program has one long axis among short ones, as a
  /// batch of vectors has.
  enum class Size : uint8_t { small, medium, tall };

  ProgramBuilder(const GraphCapabilities& capabilities, const SpellingLookup& spellings_for,
                 const Steering& steering, Random& choices, Size size);

  /// A copy, since adding steps moves them.
  [[nodiscard]] Step operator[](size_t step) const { return program.steps[step]; }

  /// A first input, of any shape, and of any dtype unless one is given.
  size_t start(std::optional<DType> given = {});
  /// Throws UnsuitableOp. The dtype is by default that of the first input.
  size_t add(std::string_view op, std::vector<size_t> inputs, StepOptions options = {},
             std::optional<DType> dtype = {});
  /// A further operand for an op. It is often an earlier step of this shape and dtype, so that
  /// branches of the graph meet, and otherwise a new value.
  size_t extra_operand(const Shape& shape, DType dtype);
  /// A new leaf that controls one op and is not data, such as an index or a scale.
  size_t control_leaf(const Shape& shape, DType dtype);
  size_t constant(const Shape& shape, DType dtype);
  /// Forgets the steps from `count` on.
  void truncate(size_t count);

  /// A random size for an axis.
  int64_t extent();
  /// Throws UnsuitableOp for a scalar.
  int64_t axis(int64_t rank);
  int64_t between(int64_t low, int64_t high) { return low + random.below(high - low + 1); }
  /// A shape that broadcasts to this one.
  Shape broadcastable_to(Shape shape);
  /// A random dtype that the target supports. A program never mixes f16 with bf16.
  DType dtype();
  DType index_dtype() { return random.one_in(3) ? DType::i64 : DType::i32; }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[random.below(std::ssize(items))];
  }

  Random& random;
  Program program;
  std::vector<size_t> values;             ///< The steps that hold data.
  std::optional<int64_t> favourite_axis;  ///< If set, `axis` mostly gives it, modulo the rank.

 private:
  size_t leaf(const Shape& shape, DType dtype, Step::Leaf kind);
  size_t data(const Shape& shape, DType dtype, bool may_be_constant);
  size_t fresh(const Shape& shape, DType dtype, bool may_be_constant);
  void spell(Step& step);

  const GraphCapabilities& capabilities_;
  const SpellingLookup& spellings_for_;
  const Steering& steering_;
  Size size_;
  DType half_;
};

}  // namespace kerncheck
