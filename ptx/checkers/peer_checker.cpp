// Reports an access to the shared memory of a block that may not have started, or may have exited.
// A peer can make one, and so can a bulk copy that the block itself began and never waited for.

#include <fmt/core.h>

#include <map>

#include "ptx/checkers/checkers.hpp"
#include "ptx/checkers/race/happens_before.hpp"

namespace kerncheck::ptx {
namespace {

class PeerChecker : public Observer {
 public:
  explicit PeerChecker(const CheckerInputs& inputs) : happens_before_(*inputs.happens_before) {}

  void on_block_start(const Block& block) override {
    if (block.slot >= blocks_.size()) blocks_.resize(block.slot + 1);
    blocks_[block.slot] = {};
  }

  void on_phase_seen(const Instruction& /*op*/, const Warp& warp, Mask /*lanes*/,
                     const Block& /*owner*/, uint32_t barrier) override {
    blocks_[warp.block->slot].has_met_peers |= barrier == kClusterBarrier;
  }

  void on_access(const Access& access) override {
    const Warp& warp = access.warp;
    const DecodedKernel& kernel = *warp.context->kernel;
    if (!kernel.reaches_peers && !kernel.has_bulk_loads) return Observer::on_access(access);
    const bool lands_here =
        access.instruction.is_bulk_load && access.kind == Access::Kind::store && access.region;
    if (!access.peer && !lands_here) return;
    const int lane = access.thread_lane(first_lane(access.lanes));
    if (access.peer && !blocks_[warp.block->slot].has_met_peers) {
      throw StopLaunch{
          {.kind = kinds::kRace,
           .summary = fmt::format(
               "shared {} of another block is used before that block is known to have started",
               access.region->name),
           .site = warp.site(access.instruction.pc, lane),
           .hint = "put cluster.sync() before the first use of a peer's memory"}};
    }
    const Mask lanes = is_threads(access.actor) ? access.lanes : ~Mask{0};
    const auto block = static_cast<uint32_t>(warp.block->number);
    blocks_[(access.peer ? access.peer : warp.block)->slot].visits[{block, access.actor, lanes}] = {
        {warp.context->time, block, access.actor, lanes},
        &warp,
        access.instruction.pc,
        lane,
        access.region};
  }

  // The memory lasts until the block's last thread exits, so one thread that waits is enough.
  void on_block_end(const Block& block) override {
    for (const auto& [key, visit] : blocks_[block.slot].visits) {
      Mask known = 0;
      for (const Warp& warp : block.warps) {
        for (const HappensBefore::ClockGroup& group : happens_before_.groups(warp))
          known |= group.clock.vector_clock.known(visit.epoch, kDone);
      }
      if (known == visit.epoch.lanes) continue;
      const Site use = visit.warp->site(visit.pc, visit.lane);
      const Site exit = block.warps[0].site(block.warps[0].exit_pc, 0);
      if (visit.warp->block == &block) {
        throw StopLaunch{
            {.kind = kinds::kAsyncHazard,
             .summary = fmt::format(
                 "a block may exit at {} while the copy into its shared {} at {} is in flight",
                 exit.short_name(), visit.region->name, use.short_name()),
             .site = use,
             .hint = "wait on the copy's mbarrier before the exit, or do not begin a copy that "
                     "nothing needs",
             .other = exit}};
      }
      throw StopLaunch{
          {.kind = kinds::kRace,
           .summary =
               fmt::format("a block may exit at {} while another still uses its shared {} at {}",
                           exit.short_name(), visit.region->name, use.short_name()),
           .site = use,
           .hint =
               "put cluster.sync() before the exit, or have the block wait for its peers' arrivals",
           .other = exit}};
    }
  }

 private:
  // The latest access to a block's memory by some lanes of one actor.
  struct Visit {
    Epoch epoch;
    const Warp* warp;
    uint32_t pc;
    int lane;
    const Region* region;
  };
  struct BlockState {
    bool has_met_peers = false;
    std::map<std::array<uint32_t, 3>, Visit> visits;  // By block, actor and lanes.
  };

  const HappensBefore& happens_before_;
  std::vector<BlockState> blocks_;  // By slot.
};

}  // namespace

std::unique_ptr<Observer> make_peer_checker(const CheckerInputs& inputs) {
  return std::make_unique<PeerChecker>(inputs);
}

}  // namespace kerncheck::ptx
