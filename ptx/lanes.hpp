#pragma once

#include <bit>
#include <cmath>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ptx/machine.hpp"

namespace kerncheck::ptx {

/// What a lane of type T is stored in.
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

#ifdef __x86_64__
template <Handler body>
[[gnu::target("avx2,fma,bmi,bmi2,popcnt"), gnu::flatten]] void with_avx2(const Instruction& op,
                                                                         Warp& warp, Mask mask) {
  body(op, warp, mask);
}
#endif

/// `body`, compiled for the widest vectors that this CPU has.
template <Handler body>
Handler vectorized() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    return with_avx2<body>;
  }
#endif
  return body;
}

template <auto function, class Signature = std::decay_t<decltype(function)>>
struct Lanewise;

template <auto function, class Result, class... Args>
struct Lanewise<function, Result (*)(Args...)> {
  template <size_t... index>
  static void apply(const Instruction& op, Warp& warp, Mask mask, std::index_sequence<index...>) {
    const std::array<const void*, sizeof...(Args)> in{warp.regs.lanes<void>(op.in[index])...};
    Lanes<Word<Result>> out;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      out[lane] =
          to_word(function(from_word<Args>(static_cast<const Word<Args>*>(in[index])[lane])...));
    }
    warp.regs.write(op.out[0], out, mask);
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

/// Tells the observers if `arg` is undefined in one of `lanes`.
inline void require_defined(const Instruction& op, const Warp& warp, Arg arg, Mask lanes,
                            std::string_view use) {
  if (const Mask undefined = warp.regs.undefined(arg) & lanes; undefined != 0) {
    const int lane = first_lane(undefined);
    warp.machine->notify(&Observer::on_undefined, op, warp, lane, warp.regs.origin(arg, lane), use);
  }
}

// How undefined bits pass from inputs to outputs. Each runs before the instruction, for the lanes
// that have any.

void spread_whole(const Instruction& op, Warp& warp, Mask mask);
/// For ops that only move bits: the op itself moves the undefined ones.
void spread_moved(const Instruction& op, Warp& warp, Mask mask);
/// Each bit depends on the same bit of the inputs.
void spread_bitwise(const Instruction& op, Warp& warp, Mask mask);
/// A defined 0 decides an `and`, and a defined 1 an `or`.
void spread_and(const Instruction& op, Warp& warp, Mask mask);
void spread_or(const Instruction& op, Warp& warp, Mask mask);
/// Each 16-bit half depends on the same half of the inputs.
void spread_halves(const Instruction& op, Warp& warp, Mask mask);

}  // namespace kerncheck::ptx
