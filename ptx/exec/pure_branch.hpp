#pragma once

#include <optional>
#include <vector>

#include "ptx/decode/decoded_kernel.hpp"

namespace kerncheck::ptx {

/// The code that a conditional branch may skip or repeat, where that code only computes. Whichever
/// way such a branch goes, it changes nothing but registers. So an undefined condition is not
/// reported there, and the registers that the code may write become undefined instead. A compiler
/// may lay the code out in any order.
struct PureBranch {
  std::vector<uint32_t> pcs;
  uint32_t join;  ///< The first instruction that every path reaches.

  /// Nothing if the branch decides whether memory is accessed, or has any other effect.
  static std::optional<PureBranch> of(const DecodedKernel& kernel, const Instruction& branch);
};

}  // namespace kerncheck::ptx
