#include "ptx/detour.hpp"

#include <algorithm>
#include <unordered_set>

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxDetourLength = 4096;
constexpr uint32_t kNoJoin = ~uint32_t{0};

// The instructions that can follow `branch` before `join` does, in the order of their distance.
struct Stretch {
  std::vector<uint32_t> pcs;
  bool only_computes = true;

  Stretch(const Program& program, const Instruction& branch, uint32_t join) {
    std::unordered_set<uint32_t> seen{join};
    const auto go_on_from = [&](const Instruction& op) {
      const bool jumps = op.flow == Flow::branch;
      if (jumps && seen.insert(op.target).second) pcs.push_back(op.target);
      if ((!jumps || op.guarded) && seen.insert(op.pc + 1).second) pcs.push_back(op.pc + 1);
    };
    go_on_from(branch);
    for (size_t done = 0; done < pcs.size();) {
      const Instruction& op = program.code[pcs[done++]];
      const bool computes =
          done < kMaxDetourLength && (op.flow == Flow::compute || op.flow == Flow::branch);
      only_computes &= computes;
      if (computes) go_on_from(op);
    }
  }
};

}  // namespace

// Of the places that every way passes, the nearest to the branch is passed first. Ways meet only
// where a branch leads.
std::optional<Detour> Detour::of(const Program& program, const Instruction& branch) {
  std::unordered_set<uint32_t> meetings{branch.target, branch.pc + 1};
  const Stretch all(program, branch, kNoJoin);
  for (const uint32_t pc : all.pcs) {
    if (const Instruction& op = program.code[pc]; op.flow == Flow::branch)
      meetings.insert({op.target, pc + 1});
  }
  for (const uint32_t join : all.pcs) {
    if (all.only_computes || !meetings.contains(join)) continue;
    if (Stretch before(program, branch, join); before.only_computes)
      return Detour{std::move(before.pcs), join};
  }
  return std::nullopt;
}

}  // namespace kerncheck::ptx
