#pragma once

#include <optional>
#include <vector>

#include "ptx/program.hpp"

namespace kerncheck::ptx {

/// Code that a branch may skip or repeat, and that only computes. Whichever way the branch goes, it
/// changes nothing but the registers written here. A compiler may lay it out in any order.
struct Detour {
  std::vector<uint32_t> pcs;
  uint32_t join;  ///< The first instruction that every way comes to.

  static std::optional<Detour> of(const Program& program, const Instruction& branch);
};

}  // namespace kerncheck::ptx
