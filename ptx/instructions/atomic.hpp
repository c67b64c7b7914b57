#pragma once

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {

/// How an atomic, or a copy that reduces, joins its operand to the value in memory.
enum class AtomicOp : uint8_t {
  add,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  increment,
  decrement,
  exchange,
  compare
};

/// The value that replaces `old`. Only `compare` uses `b`. With `flushes`, a sum of floats takes
/// subnormals for zeros.
uint64_t combine(AtomicOp which, Type type, bool flushes, uint64_t old, uint64_t a, uint64_t b = 0);

}  // namespace kerncheck::ptx
