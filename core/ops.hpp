#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace kerncheck {

struct AttributeDef {
  enum class Kind : uint8_t { integer, real, integers, word, dtype };

  std::string_view name;
  Kind kind = Kind::integer;
  /// For a word: its values, the default first. It is held as an index here.
  std::vector<std::string_view> words;
  bool required = false;
};

/// Which indices a `gather` takes, in the order of their words in a spec.
enum class Indexing : uint8_t { inside, either_end, clip, wrap, fill };

/// A node's attributes, evaluated for one case.
struct Attributes {
  static constexpr double kTf32Code = -1;

  std::map<std::string_view, std::vector<double>> values;

  [[nodiscard]] double real(std::string_view name, double otherwise) const;
  [[nodiscard]] int64_t integer(std::string_view name, int64_t otherwise) const;
  [[nodiscard]] bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  [[nodiscard]] std::vector<int64_t> integers(std::string_view name) const;
  /// `axis`, which is the last by default and counts from the end if negative.
  [[nodiscard]] size_t axis(size_t rank) const;
  [[nodiscard]] Indexing indexing() const { return static_cast<Indexing>(integer("mode", 0)); }
  /// Null if it is not given. TF32 comes as an f32 with fewer mantissa bits.
  [[nodiscard]] const DTypeInfo* dtype(std::string_view name) const;
};

/// What an op uses an input for, which decides the values that make sense in it.
enum class Role : uint8_t { values, index, mask, scale };

/// An input after the required ones. It may be passed by name, or left to be a number.
struct NamedInput {
  std::string_view name;
  int64_t otherwise = 0;
};

/// An element of one of an op's inputs.
struct Pick {
  size_t input;
  int64_t position;
};
/// Reads an op's second input. Nothing where that is not one known whole number.
using Indices = std::function<std::optional<int64_t>(int64_t position)>;
/// Appends the elements that go to one position. False where an index is unknown or out of bounds.
using Picker = std::function<bool(int64_t position, std::vector<Pick>& picks)>;

/// A primitive. It has either a shape rule, or the index map that defines it as data movement.
struct OpDef {
  /// When its results are whole numbers.
  enum class Whole : uint8_t { never, if_inputs_are, always };

  std::string_view name;
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  std::vector<AttributeDef> attributes;
  Shape (*shape)(std::span<const Shape>, const Attributes&) = nullptr;
  IndexMap (*movement)(const Shape&, const Attributes&) = nullptr;
  Whole whole = Whole::never;
  std::vector<NamedInput> named_inputs;
  std::vector<Role> roles;  ///< By input; those left out are values.
  /// For each element of the result.
  int64_t (*multiplications)(std::span<const Shape>) = nullptr;
  /// For movement that is no index map. Any of an element's picks may be it, unless the op adds.
  Picker (*picker)(std::span<const Shape>, const Attributes&, const Indices&) = nullptr;
  bool adds_picks = false;
  bool selects = false;   ///< Each element is one of those at its place in the value inputs.
  bool converts = false;  ///< Each element is its input's, in another dtype.

  [[nodiscard]] bool only_moves() const { return movement || (picker && !adds_picks); }

  [[nodiscard]] Role role(size_t input) const {
    return input < roles.size() ? roles[input] : Role::values;
  }
  /// "softmax(a, axis=)"
  [[nodiscard]] std::string usage() const;
};

const std::vector<OpDef>& all_ops();
/// Throws InputError if there is none.
const OpDef& find_op(std::string_view name);

/// The operands of a matmul, by NumPy's rules: [batch..., m, k] times [batch..., k, n].
struct MatmulShape {
  Shape left_batch, right_batch, batch, result;
  int64_t m = 1, k = 1, n = 1;

  MatmulShape(const Shape& left, const Shape& right);
};

}  // namespace kerncheck
