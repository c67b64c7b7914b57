#pragma once

// The table of ops that specs, traced references and random programs are all built from.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/numeric/dtype.hpp"
#include "core/tensor/shape.hpp"

namespace kerncheck {

/// The declaration of an option that an op takes by name, such as `axis` in `sum(x, axis=0)`.
struct AttributeDef {
  /// The type of the option's value. A word is one of a fixed list of strings.
  enum class Kind : uint8_t { integer, real, integers, word, dtype };

  std::string_view name;
  Kind kind = Kind::integer;
  /// For a word: the allowed values, the default first. Attributes holds the index of the given
  /// one.
  std::vector<std::string_view> words;
  bool required = false;
};

/// How a `gather` treats an index outside its axis, in the order of the words that `mode=` takes.
enum class Indexing : uint8_t { inside, either_end, clip, wrap, fill };

/// The options of one node, evaluated for one case. Every value is held as a list of doubles.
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

/// An optional input of an op. A spec may pass it by position or by name, and if it is left out it
/// is the scalar `otherwise`.
struct NamedInput {
  std::string_view name;
  int64_t otherwise = 0;
};

/// Names one element of one of an op's inputs, by its row-major position.
struct Pick {
  size_t input;
  int64_t position;
};
/// Reads one element of an op's index input, which is its second. Returns nothing if the element is
/// not known to be one whole number.
using Indices = std::function<std::optional<int64_t>(int64_t position)>;
/// Appends the input elements that an op moves to one position of its result. Returns false if an
/// index is unknown or out of bounds.
using Picker = std::function<bool(int64_t position, std::vector<Pick>& picks)>;

/// The kind of check that an output gets. Reports show the route of each output.
enum class Route : uint8_t {
  interval,   ///< A float must lie in its acceptance interval. Only this route measures ULP.
  copy,       ///< An element that is only moved must have the bits of its source.
  integer,    ///< An integer must be exact.
  index,      ///< An index must point at an element that may have that rank in its row.
  quantized,  ///< A code must be the one nearest to value / scale.
  scale,      ///< A scale must cover its block of values and waste no codes.
};

/// The definition of one op of the spec language, such as `matmul`: its inputs and attributes, the
/// shape of its result, and the traits that generators and the oracle act on. The numerical rule of
/// an op that computes is in oracle/rules/. Exactly one of `shape` and `movement` is set.
struct OpDef {
  /// When the op's results are whole numbers.
  enum class Whole : uint8_t { never, if_inputs_are, always };
  /// What the op does with the slices whose starts its second input lists.
  enum class SliceAccess : uint8_t { none, reads, writes };
  /// How the inputs make up the result. The parts of an index or a mask are themselves indices or
  /// masks, and the factors of a scale are scales, so such inputs are generated in that role.
  enum class Combines : uint8_t { otherwise, as_parts, as_factors };

  std::string_view name;
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  std::vector<AttributeDef> attributes;
  /// Gives the result's shape. Throws InputError if the inputs do not suit the op.
  Shape (*shape)(std::span<const Shape>, const Attributes&) = nullptr;
  /// Defines a data-movement op by where in its one input each element of the result comes from.
  IndexMap (*movement)(const Shape&, const Attributes&) = nullptr;
  Whole whole = Whole::never;
  std::vector<NamedInput> named_inputs;
  std::vector<Role> roles;  ///< By input; those left out are values.
  /// Counts the multiplications that one element of the result takes. Null unless it is a product.
  int64_t (*multiplications)(std::span<const Shape>) = nullptr;
  /// Defines data movement that no IndexMap can express, such as a gather. Where several elements
  /// are picked for one position, any one of them is a right result, unless `adds_picks` is set.
  Picker (*picker)(std::span<const Shape>, const Attributes&, const Indices&) = nullptr;
  bool adds_picks = false;  ///< Each element is the sum of its picks.
  bool overwrites = false;  ///< Several updates may go to one element, and any of them may win.
  bool selects = false;     ///< Each element is one of those at its place in the value inputs.
  bool converts = false;    ///< Each element is its input's, in another dtype.
  /// The route of an output that the op computes. The routes `copy` and `integer` depend on the
  /// case's dtypes too, so no op states them: oracle::route_of puts them in place of `interval`.
  Route route = Route::interval;
  /// Many results are right. So where the kernel returns its result, even as a float, later ops are
  /// judged by the returned values. An integer output is always treated so.
  bool is_kernels_choice = false;
  /// The elements keep their order, and the oracle looks through the op when it asks whether a
  /// quantizer's scale is also an output.
  bool is_transparent = false;
  bool divides_integers = false;  ///< The second input is a divisor, and may be an integer.
  bool takes_empty_rows = false;  ///< For an op along an axis: a row of no elements has a result.
  SliceAccess slice_access = SliceAccess::none;
  Combines combines = Combines::otherwise;

  /// Whether each element of the result is an element of an input, unchanged.
  [[nodiscard]] bool only_moves() const { return movement || (picker && !adds_picks); }
  [[nodiscard]] bool has_attribute(std::string_view attribute) const;
  /// Whether it makes one element of each row, as a sum or a maximum does.
  [[nodiscard]] bool reduces() const { return has_attribute("keepdims"); }

  [[nodiscard]] Role role(size_t input) const {
    return input < roles.size() ? roles[input] : Role::values;
  }
  /// How to call the op, such as "softmax(a, axis=)".
  [[nodiscard]] std::string usage() const;
};

/// Every op, sorted by name.
const std::vector<OpDef>& all_ops();
/// Throws InputError if there is none.
const OpDef& find_op(std::string_view name);

/// The sizes of a matmul by NumPy's rules: [batch..., m, k] times [batch..., k, n]. The constructor
/// throws InputError if the operands do not fit together.
struct MatmulShape {
  Shape left_batch, right_batch, batch, result;
  int64_t m = 1, k = 1, n = 1;

  MatmulShape(const Shape& left, const Shape& right);
};

}  // namespace kerncheck
