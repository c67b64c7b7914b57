#pragma once

// Contracts, which say in words how inexact a kernel may be, and the error bounds that follow from
// them.

#include <algorithm>
#include <span>
#include <string_view>

#include "core/numeric/float_format.hpp"

namespace kerncheck {

/// A contract is a named set of liberties that a correct kernel may take, such as adding in any
/// order or using fast intrinsics. It takes the place of a tolerance: a result passes if arithmetic
/// with those liberties could have produced it.
struct Contract {
  std::string_view name;
  std::string_view allows;
  bool rounds = true;       ///< Intermediate results may be rounded.
  bool fast_math = false;   ///< Intrinsics, TF32 operands and reordered scalings.
  bool in_storage = false;  ///< The arithmetic may be as narrow as the tensors.
};

/// From the strictest to the loosest.
std::span<const Contract> all_contracts();
/// Throws InputError if there is none.
const Contract& find_contract(std::string_view name);

/// A contract turned into numbers for the dtypes of one output: the most error that each kind of
/// operation may add. Errors are relative unless they are marked as absolute.
struct ErrorModel {
  const FloatFormat* format = &kF64;  ///< What the arithmetic is done in.
  double unit = 0;                    ///< One rounding to nearest.
  double wider_unit = 0;    ///< One rounding in any wider format that a kernel may use instead.
  double accumulation = 0;  ///< One addition in a reduction, which may truncate.
  double elementary = 0;    ///< One call of exp, log and the like.
  double exp_slope = 0;     ///< More on exp(x), for each unit of |x|.
  double near_zero = 0;     ///< Absolute, on tanh, erf and sigmoid.
  double rough_tanh = 0;    ///< More on tanh, for the hardware's own instruction.
  double intrinsic = 0;     ///< Absolute, on log, sin and cos.
  double operand = 0;       ///< On each operand of a matmul.
  bool reorders = false;    ///< Scalings may be reordered, as under `fast`.
  double tiny = 0;          ///< Anything smaller may be flushed to zero.
  double huge = 0;          ///< Anything larger may overflow.
  /// exp of this is past `huge`, and exp of its negative is far below `tiny`.
  double exp_limit = 300;
  int mpfr_bits = 192;  ///< The precision at which MPFR evaluates the rules.
  /// One rounding in an op's own loops, which stay in f32 where its result is stored narrower.
  double inner_unit = 0;
  /// This many additions in a row may each be rounded by `narrow_unit` as well.
  double narrow_additions = 0;
  double narrow_unit = 0;

  /// The error of a reduction, relative to its largest partial sum and before it compounds.
  template <class Count>
  [[nodiscard]] Count accumulated(const Count& additions) const {
    using std::min;
    return additions * accumulation + min(additions, narrow_additions) * narrow_unit;
  }
  /// The model for a reduction whose running sum is kept in the format `accumulator`.
  [[nodiscard]] ErrorModel adding_in(const FloatFormat& accumulator) const;

  /// `narrowest` is the tensors' least precise format. `all_f64` says that they are all f64.
  static ErrorModel for_floats(const Contract& contract, const FloatFormat& narrowest,
                               bool all_f64);
  /// The model for integer arithmetic, which is exact until it passes `highest` or 32 bits,
  /// whichever is more.
  static ErrorModel for_integers(double highest);
};

}  // namespace kerncheck
