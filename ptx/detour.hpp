#pragma once

#include <algorithm>
#include <optional>

#include "ptx/program.hpp"

namespace kerncheck::ptx {

/// Code that a branch may skip or repeat, and that only computes. Whichever way the branch goes, it
/// changes nothing but the registers written here.
struct Detour {
  static constexpr uint32_t kMaxLength = 4096;

  uint32_t first, end;

  static std::optional<Detour> of(const Program& program, const Instruction& branch) {
    Detour detour{std::min(branch.target, branch.pc + 1), std::max(branch.target, branch.pc + 1)};
    for (uint32_t pc = detour.first; pc < detour.end; ++pc) {
      const Instruction& op = program.code[pc];
      const bool stays = op.flow == Flow::branch && op.target >= detour.first;
      if ((op.flow != Flow::compute && !stays) || pc - detour.first > kMaxLength)
        return std::nullopt;
      if (stays) detour.end = std::max(detour.end, op.target);
    }
    return detour;
  }
};

}  // namespace kerncheck::ptx
