#pragma once

#include <bit>
#include <cmath>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ptx/exec/launch_context.hpp"
#include "ptx/exec/vectors.hpp"

namespace kerncheck::ptx {

/// The unsigned integer in which a register holds one lane's value of type T.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T from_word(Word<T> word) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

/// A NaN in single precision becomes the one NaN that the hardware produces.
template <class T>
Word<T> to_word(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return static_cast<Word<T>>(value);  // NOLINT(bugprone-signed-char-misuse): extends the sign.
  }
}

template <Handler body>
KERNCHECK_AVX2 void with_avx2(const Instruction& op, Warp& warp, Mask mask) {
  body(op, warp, mask);
}

/// `body`, compiled for the widest vectors that this CPU has.
template <Handler body>
Handler vectorized() {
  return kHasAvx2 ? with_avx2<body> : body;
}

/// Makes a Handler out of a function on one lane's values. The function's signature gives the types
/// of the operands.
template <auto function, class Signature = std::decay_t<decltype(function)>>
struct Lanewise;

/// The one form of Lanewise, for a plain function.
template <auto function, class Result, class... Args>
struct Lanewise<function, Result (*)(Args...)> {
  template <size_t... index>
  static void apply(const Instruction& op, Warp& warp, Mask mask, std::index_sequence<index...>) {
    const std::array<const void*, sizeof...(Args)> in{warp.regs.lanes<void>(op.in[index])...};
    const auto result = [&](int lane) {
      return to_word(function(from_word<Args>(static_cast<const Word<Args>*>(in[index])[lane])...));
    };
    warp.regs.write_each<Word<Result>>(op.out[0], mask, result);
  }

  static void run(const Instruction& op, Warp& warp, Mask mask) {
    apply(op, warp, mask, std::index_sequence_for<Args...>{});
  }
};

/// The handler that applies `function` to all 32 lanes and keeps the active ones. The function
/// must be defined for any operands, since idle lanes hold anything.
template <auto function>
Handler lanewise() {
  return vectorized<Lanewise<function>::run>();
}

[[gnu::noinline]] void report_undefined(const Instruction& op, const Warp& warp, Arg arg, int lane,
                                        std::string_view use);

/// Tells the observers if `arg` is undefined in one of `lanes`.
inline void require_defined(const Instruction& op, const Warp& warp, Arg arg, Mask lanes,
                            std::string_view use) {
  if (const Mask undefined = warp.regs.undefined(arg) & lanes; undefined != 0)
    report_undefined(op, warp, arg, first_lane(undefined), use);
}

// How undefined bits pass from inputs to outputs. Each runs before the instruction, for the lanes
// that have any.

/// Any undefined bit of an input makes every bit of the results undefined.
void propagate_whole(const Instruction& op, Warp& warp, Mask mask);
/// For ops that only move bits: the op itself moves the undefined ones.
void propagate_moved(const Instruction& op, Warp& warp, Mask mask);
/// As that. But a shift of a wholly undefined value is arithmetic, and no packing of fields with
/// their padding.
void propagate_shifted(const Instruction& op, Warp& warp, Mask mask);
/// Each bit depends on the same bit of the inputs.
void propagate_bitwise(const Instruction& op, Warp& warp, Mask mask);
/// For a copy of one input.
void propagate_copied(const Instruction& op, Warp& warp, Mask mask);
/// A defined 0 decides an `and`, and a defined 1 an `or`.
void propagate_and(const Instruction& op, Warp& warp, Mask mask);
void propagate_or(const Instruction& op, Warp& warp, Mask mask);
/// Each 16-bit half depends on the same half of the inputs.
void propagate_halves(const Instruction& op, Warp& warp, Mask mask);

}  // namespace kerncheck::ptx
