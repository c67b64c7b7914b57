#include <fmt/core.h>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

// A warp's last strand is the one that ran last.
Site running_site(const Block& block) {
  for (const Warp& warp : block.warps) {
    if (warp.live == 0 || warp.strands.back().state == Strand::State::at_barrier) continue;
    return warp.site(warp.strands.back().pc, first_lane(warp.strands.back().lanes));
  }
  return {};
}

class TerminationChecker : public Observer {
 public:
  void on_trap(const Instruction& op, const Warp& warp, int lane, const std::string& why) override {
    throw Halt{{kinds::kDeviceAssert, why, warp.site(op.pc, lane), "",
                "if callers never pass this case, narrow the target file"}};
  }

  void on_stall(const Block& block, uint64_t steps) override {
    for (const Warp& warp : block.warps) {
      if (block.idle_rounds == 0 || warp.live == 0 || !warp.waits_at) continue;
      throw Halt{{kinds::kHang, "threads wait here for an mbarrier's phase that never ends",
                  warp.site(warp.waits_at->pc, first_lane(warp.strands.back().lanes))}};
    }

    throw Halt{
        {kinds::kHang,
         fmt::format("a block has not ended after {} million warp instructions", steps / 1'000'000),
         running_site(block)}};
  }
};

}  // namespace

std::unique_ptr<Observer> make_termination_checker() {
  return std::make_unique<TerminationChecker>();
}

}  // namespace kerncheck::ptx
