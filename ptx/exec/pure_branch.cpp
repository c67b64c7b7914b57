#include "ptx/exec/pure_branch.hpp"

#include <algorithm>
#include <unordered_set>

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxPureLength = 4096;
constexpr uint32_t kNoJoin = ~uint32_t{0};

// The instructions that can follow `branch` before `join` does, in the order of their distance.
struct ReachableCode {
  std::vector<uint32_t> pcs;
  bool only_computes = true;

  ReachableCode(const DecodedKernel& kernel, const Instruction& branch, uint32_t join) {
    std::unordered_set<uint32_t> seen{join};
    const auto go_on_from = [&](const Instruction& op) {
      const bool jumps = op.flow == Flow::branch;
      if (jumps && seen.insert(op.target).second) pcs.push_back(op.target);
      if ((!jumps || op.guarded) && seen.insert(op.pc + 1).second) pcs.push_back(op.pc + 1);
    };
    go_on_from(branch);
    for (size_t done = 0; done < pcs.size();) {
      const Instruction& op = kernel.code[pcs[done++]];
      const bool computes =
          done < kMaxPureLength && (op.flow == Flow::compute || op.flow == Flow::branch);
      only_computes &= computes;
      if (computes) go_on_from(op);
    }
  }
};

}  // namespace

// Of the places that every way passes, the nearest to the branch is passed first. Ways meet only
// where a branch leads.
std::optional<PureBranch> PureBranch::of(const DecodedKernel& kernel, const Instruction& branch) {
  std::unordered_set<uint32_t> meetings{branch.target, branch.pc + 1};
  const ReachableCode all(kernel, branch, kNoJoin);
  for (const uint32_t pc : all.pcs) {
    if (const Instruction& op = kernel.code[pc]; op.flow == Flow::branch)
      meetings.insert({op.target, pc + 1});
  }
  for (const uint32_t join : all.pcs) {
    if (all.only_computes || !meetings.contains(join)) continue;
    if (ReachableCode before(kernel, branch, join); before.only_computes)
      return PureBranch{std::move(before.pcs), join};
  }
  return std::nullopt;
}

}  // namespace kerncheck::ptx
