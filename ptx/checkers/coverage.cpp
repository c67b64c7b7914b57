// Collects the coverage that guides a search.
//
// Block coverage alone says little about a kernel, which may have two branches. So each comparison
// and branch counts how its lanes split, and each access its mask and alignment. The counters'
// sizes tell loop counts apart.

#include "ptx/checkers/coverage.hpp"

#include <utility>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kCountersPerInstruction = 4;
constexpr size_t kMaxComparisons = 256;

class Coverage : public Observer {
 public:
  Coverage(const DecodedKernel& kernel, CoverageFeedback& feedback)
      : feedback_(feedback), hinted_(kernel.code.size()) {}

  void on_launch(const LaunchContext& /*context*/) override {
    feedback_.comparisons.clear();
    hinted_.assign(hinted_.size(), 0);
  }

  void on_branch(const Instruction& op, Mask taken, Mask not_taken) override {
    count(op, (taken != 0 ? 1 : 0) + (not_taken != 0 ? 2 : 0));
  }

  void on_access(const Access& access) override {
    const bool aligned = access.address(first_lane(access.lanes)) % 16 == 0;
    count(access.instruction, (aligned ? 1 : 0) + (access.lanes == ~Mask{0} ? 2 : 0));
  }

  void on_compare(const Instruction& op, const Warp& warp, Mask lanes, Mask held) override {
    lanes &= ~warp.regs.undefined(op.in[0]) & ~warp.regs.undefined(op.in[1]);
    if (lanes == 0) return;
    count(op, ((held & lanes) != 0 ? 1 : 0) + ((lanes & ~held) != 0 ? 2 : 0));
    if (std::exchange(hinted_[op.pc], 1) != 0 || feedback_.comparisons.size() >= kMaxComparisons)
      return;
    const auto operand = [&](size_t i) {
      const uint64_t bits = warp.regs.get(op.in[i], first_lane(lanes)) & low_bits(op.type.bits);
      const bool negative = !op.type.is_float() && bits >> (op.type.bits - 1) != 0;
      return negative ? bits | ~low_bits(op.type.bits) : bits;
    };
    const size_t fixed = op.in[0].is_register() ? 1 : 0;
    feedback_.comparisons.push_back({operand(1 - fixed), operand(fixed), tests_equality(op)});
  }

 private:
  void count(const Instruction& op, size_t which) {
    uint8_t& counter =
        feedback_.counters[(op.pc * kCountersPerInstruction + which) % feedback_.counters.size()];
    counter += counter < 255 ? 1 : 0;
  }

  CoverageFeedback& feedback_;
  std::vector<uint8_t> hinted_;
};

}  // namespace

std::unique_ptr<Observer> make_coverage_observer(const DecodedKernel& kernel,
                                                 CoverageFeedback& feedback) {
  if (feedback.counters.empty())
    feedback.counters.resize(kernel.code.size() * kCountersPerInstruction);
  return std::make_unique<Coverage>(kernel, feedback);
}

}  // namespace kerncheck::ptx
