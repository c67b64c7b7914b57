// Reports hangs, traps and failed assertions.

#include <fmt/core.h>

#include <map>
#include <optional>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

// A warp's last lane group is the one that ran last.
Site running_site(const Block& block) {
  for (const Warp& warp : block.warps) {
    if (warp.live == 0 || warp.lane_groups.back().state == LaneGroup::State::at_barrier) continue;
    return warp.site(warp.lane_groups.back().pc, first_lane(warp.lane_groups.back().lanes));
  }
  return {};
}

class TerminationChecker : public Observer {
 public:
  void on_trap(const Instruction& op, const Warp& warp, int lane, const std::string& why) override {
    throw StopLaunch{{kinds::kDeviceAssert, why, warp.site(op.pc, lane), "",
                      warp.context->launch->buffers.empty()
                          ? ""
                          : "if callers never pass this case, narrow the target file"}};
  }

  void on_block_start(const Block& block) override {
    std::erase_if(balances_, [&](const auto& entry) { return entry.first.first == &block; });
  }

  void on_transaction(const Instruction& op, int64_t bytes, const Block& owner,
                      uint32_t barrier) override {
    Balance& balance = balances_[{&owner, barrier}];
    (bytes > 0 ? balance.expected : balance.copied) += std::abs(bytes);
    (bytes > 0 ? balance.expect_pc : balance.copy_pc) = op.pc;
    if (balance.expected == balance.copied) balance = {};
  }

  void on_stall(const Block& block, uint64_t steps) override {
    std::optional<Defect> hang;
    for (const Block* member : block.cluster) {
      for (const Warp& warp : member->warps) {
        if (block.idle_rounds == 0 || warp.live == 0 || !warp.waits_at) continue;
        const Defect own = describe_wait(warp);
        // A wrong count of bytes is a cause, and the other waits are its effects.
        if (!own.other.file.empty()) throw StopLaunch{own};
        if (!hang) hang = own;
      }
    }
    if (hang) throw StopLaunch{*hang};
    throw StopLaunch{
        {kinds::kHang,
         fmt::format("a block has not ended after {} million warp instructions", steps / 1'000'000),
         running_site(block)}};
  }

 private:
  // The bytes that an mbarrier has been told of since its counts last agreed, and the latest lines.
  struct Balance {
    int64_t expected = 0, copied = 0;
    uint32_t expect_pc = kNoPc, copy_pc = kNoPc;
  };

  [[nodiscard]] Defect describe_wait(const Warp& warp) const {
    const Instruction& wait = *warp.waits_at;
    const int lane = first_lane(warp.lane_groups.back().lanes);
    Defect defect{kinds::kHang, "threads wait here for an mbarrier's phase that never ends",
                  warp.site(wait.pc, lane)};
    const auto barrier = static_cast<uint32_t>(warp.regs.get(wait.in[0], lane) + wait.offset);
    const auto found = balances_.find({warp.block, barrier});
    if (found == balances_.end() || found->second.expected == found->second.copied) return defect;
    const Balance& balance = found->second;
    const std::vector<Site>& sites = warp.context->kernel->sites;
    const auto at = [&](uint32_t pc) { return pc == kNoPc ? "" : " at " + sites[pc].short_name(); };
    defect.summary +=
        fmt::format(": it is told to expect {} bytes{}, and gets {}{}", balance.expected,
                    at(balance.expect_pc), balance.copied, at(balance.copy_pc));
    defect.other = sites[balance.expect_pc == kNoPc ? balance.copy_pc : balance.expect_pc];
    defect.hint =
        "expect the bytes of every copy that signals this mbarrier, with the whole box of a tensor "
        "map";
    return defect;
  }

  std::map<std::pair<const Block*, uint32_t>, Balance> balances_;  // By owner and address.
};

}  // namespace

std::unique_ptr<Observer> make_termination_checker(const CheckerInputs& /*inputs*/) {
  return std::make_unique<TerminationChecker>();
}

}  // namespace kerncheck::ptx
