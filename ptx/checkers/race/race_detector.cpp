// Finds the shadow memory for each access, and has AccessCheck compare the two.

#include "ptx/checkers/race/race_detector.hpp"

#include <algorithm>
#include <utility>

#include "ptx/checkers/race/access_check.hpp"
#include "ptx/exec/vectors.hpp"

namespace kerncheck::ptx {
namespace {

using enum ShadowMemory::Strength;

constexpr size_t kMaxDeferredLoads = 4096;
// After this many starts for one allocation each, the loads from all are recorded.
constexpr int kMaxRestarts = 4;

bool is_watched(const Region& region) {
  return region.space == Space::shared || (region.space == Space::global && !region.read_only);
}

}  // namespace

void RaceDetector::begin() {
  histories_.clear();
  restarts_ = 0;
  reruns_next_ = false;
}

void RaceDetector::follow(const RaceDetector& leader) {
  histories_ = leader.histories_;
  restarts_ = leader.restarts_;
}

bool RaceDetector::is_conclusive_in_parts(int parts) const {
  return !needs_rerun() && !has_overflowed_ && older_.size() * parts < kMaxOlder;
}

AccessRecord RaceDetector::last_store(const Region& region, uint64_t offset, int count) const {
  AccessRecord last;
  if (region.index >= global_in_use_) return last;
  const ShadowMemory& shadow = global_[region.index];
  for (uint64_t cell = offset >> shadow.shift(); cell <= (offset + count - 1) >> shadow.shift();
       ++cell) {
    if (const AccessRecord store = shadow.last_store(cell); store.epoch.time > last.epoch.time)
      last = store;
  }
  return last;
}

void RaceDetector::on_launch(const LaunchContext& context) {
  context_ = &context;
  is_rerun_ = std::exchange(reruns_next_, false);
  if (!is_rerun_) {
    later_stores_.clear();
    later_store_count_ = 0;
    has_overflowed_ = false;
  }
  older_.resize(1);
  races_.clear();
  global_in_use_ = 0;
  for (std::vector<ShadowMemory>& shadows : shared_) reset_shared(shadows);
}

void RaceDetector::reset_shared(std::vector<ShadowMemory>& shadows) const {
  shadows.resize(context_->kernel->symbols.size());
  for (size_t i = 0; i < shadows.size(); ++i) {
    const Region& region = *context_->memory.regions()[i];
    if (region.space == Space::shared) shadows[i].reset(region.span_bytes());
  }
}

void RaceDetector::on_block_start(const Block& block) {
  while (block.slot >= shared_.size()) reset_shared(shared_.emplace_back());
  phases_.resize(shared_.size());
  phases_[block.slot].start(block);
}

void RaceDetector::on_barrier(const Block& block, std::span<const BarrierArrival> arrivals,
                              bool whole_block) {
  if (HappensBefore::orders_whole_block(block, arrivals, whole_block))
    phases_[block.slot].settle(happens_before_.groups(block.warps[0])[0].clock);
}

// In shared memory `volatile` is mostly a stand-in for a barrier. So a volatile store there
// counts as strong only after a fence, which shows that it sets a flag.
bool RaceDetector::is_strong(const Access& access) const {
  const Instruction& op = access.instruction;
  if (access.kind == Access::Kind::load) return op.order.strong || patterns_.peeks[op.pc];
  if (patterns_.sets_flag[op.pc]) return true;
  if (!op.order.is_volatile || access.region->space != Space::shared) return op.order.strong;
  return std::ranges::any_of(
      happens_before_.groups(access.warp), [&](const HappensBefore::ClockGroup& group) {
        const Epoch since_barrier{group.clock.block_synced + 1, group.clock.block, access.actor,
                                  access.lanes};
        return (group.lanes & access.lanes) != 0 &&
               group.clock.vector_clock.known(since_barrier, kFencedInBlock) != 0;
      });
}

ShadowMemory& RaceDetector::shadow_of(const Access& access) {
  const uint32_t index = access.region->index;

  // A launch numbers an allocation when it first accesses it, so the list of regions grows.
  for (; global_in_use_ <= index; ++global_in_use_) {
    if (global_in_use_ == global_.size()) global_.emplace_back();
    const TrackedBytes* memory = context_->memory.regions()[global_in_use_]->memory;
    global_[global_in_use_].reset(memory ? memory->size() : 0);
  }
  return global_[index];
}

// A case says which of its tensors are only read. Of other allocations, that is a guess.
bool RaceDetector::needs_history(const Access& access, bool is_strong) {
  if (!context_->launch->buffers.empty() || restarts_ > kMaxRestarts) return true;
  if (access.region->index >= histories_.size()) histories_.resize(access.region->index + 1);
  LoadHistory& history = histories_[access.region->index];
  if (history == LoadHistory::kept) return true;
  if (access.kind == Access::Kind::load && !is_strong) {
    history = LoadHistory::skipped;
    return false;
  }
  if (std::exchange(history, LoadHistory::kept) == LoadHistory::none_yet) return true;
  ++restarts_;
  throw NeedsLoadHistory{};
}

void RaceDetector::check(const Access& access, Mask lanes, ShadowMemory& shadow, bool is_strong) {
  const Region& region = *access.region;
  // A shared variable's shadow starts where the variable does, and an allocation's at its byte 0.
  const auto base = static_cast<uint32_t>(region.allocation ? 0 : region.base_offset);
  const auto strength = is_strong ? kStrong : kPlain;
  if (is_products(access.actor)) {
    const size_t warpgroup = access.actor % kWarpSize;
    if (warpgroup >= shadow.product_loads.size()) shadow.product_loads.resize(warpgroup + 1);
    shadow.open(shadow.product_loads[warpgroup]);
  } else {
    access.kind == Access::Kind::load ? shadow.open(shadow.loads[strength])
                                      : shadow.open(shadow.stores[strength]);
  }
  for (const auto& [group, clock, unacquired] : happens_before_.groups(access.warp)) {
    const Mask own = lanes & (access.issuer < 0 ? group : (group >> access.issuer & 1) * ~Mask{0});
    AccessCheck checker(*this, access, clock, shadow, is_strong);
    for_each_lane(checker.check_fast(own & access.inside, base), [&](int lane) {
      checker.check(lane, access.offset(lane) - base, 0, access.bytes);
    });
    // A lane that crosses a gap goes element by element.
    const int piece = std::min(access.bytes, region.element_bytes);
    for_each_lane(own & ~access.inside & ~access.outside, [&](int lane) {
      for (int skip = 0; skip < access.bytes; skip += piece) {
        const int64_t offset = region.storage_offset(access.address(lane) + skip);
        if (offset >= 0) checker.check(lane, offset, skip, piece);
      }
    });
  }
}

void RaceDetector::on_global_access(const Access& access, bool is_strong) {
  ShadowMemory& shadow = shadow_of(access);
  shadow.refine(access.bytes | access.lowest | access.spacing |
                (access.inside == access.lanes ? 0 : access.region->element_bytes));
  if (shadow.is_sparse())
    access.for_each_range([&](uint64_t offset, uint64_t count) { shadow.note_use(offset, count); });
  shadow.open(shadow.owned.stores);
  Mask inside = access.inside;
  if (!is_strong && !is_rerun_ && is_threads(access.actor) && access.issuer < 0 && inside != 0) {
    if (access.kind == Access::Kind::load) shadow.open(shadow.owned.loads);
    inside = shadow.owned.record(access, inside, shadow.shift(), context_->time);
  }
  for_each_lane(inside, [&](int lane) {
    for (int skip = 0; skip < access.bytes; skip += 1 << shadow.shift())
      shadow.disown((access.offset(lane) + skip) >> shadow.shift());
  });
  if (const Mask rest = inside | (access.lanes & ~access.inside); rest != 0)
    check(access, rest, shadow, is_strong);
}

// The loads are entered with less than their threads knew then. That can only make a later store
// seem to race with them, and the rerun that follows decides exactly.
void RaceDetector::enter_deferred_loads(const Block& block) {
  SharedPhase& phase = phases_[block.slot];
  const uint32_t block_synced = happens_before_.groups(block.warps[0])[0].clock.block_synced;
  for (const SharedPhase::DeferredLoad& load : phase.deferred) {
    ShadowMemory& shadow = shared_[block.slot][load.region];
    shadow.open(shadow.loads[kPlain]);
    const int64_t base = context_->memory.regions()[load.region]->base_offset;
    const ThreadClock clock{load.epoch.block, load.epoch.actor, block_synced, 0,
                            load.warp_converged};
    for_each_lane(load.epoch.lanes, [&](int lane) {
      Epoch* cells = &shadow.loads[kPlain][(phase.shapes[load.shape][lane] + load.lowest - base) >>
                                           shadow.shift()];
      for (int i = 0; i < load.bytes >> shadow.shift(); ++i)
        AccessCheck::add_load(cells[i], {load.epoch.time, clock.block, clock.warp, kLaneBits[lane]},
                              lane, clock, phase.started_at());
    });
  }
  phase.drop_deferred();
}

void RaceDetector::on_shared_access(const Access& access, bool is_strong) {
  const Block& block = *access.warp.block;
  ShadowMemory& shadow = shared_[owner_of(access).slot][access.region->index];
  shadow.refine(access.bytes | (access.lowest - static_cast<uint32_t>(access.region->base_offset)) |
                access.spacing);
  SharedPhase& phase = phases_[block.slot];
  const Mask issuers = access.issuer < 0 ? access.lanes : kLaneBits[access.issuer];
  const Epoch epoch{context_->time, static_cast<uint32_t>(block.number), access.actor,
                    access.actor > kAnyone ? ~Mask{0} : issuers};
  const bool is_plain_load =
      access.kind == Access::Kind::load && !is_strong && is_threads(access.actor);
  if (is_plain_load) happens_before_.note_load(access);
  if (context_->has_clusters()) return check(access, access.lanes, shadow, is_strong);
  if (is_plain_load && !is_rerun_ && !phase.may_meet_store(access)) {
    if (phase.deferred.size() == kMaxDeferredLoads) enter_deferred_loads(block);
    phase.defer(access, epoch, happens_before_.groups(access.warp)[0].clock.warp_converged);
  } else {
    // Loads are entered in the order of their times.
    if (!phase.deferred.empty() && phase.may_meet_load(access)) enter_deferred_loads(block);
    check(access, access.lanes, shadow, is_strong);
  }
  phase.add(access, epoch);
}

void RaceDetector::on_access(const Access& access) {
  if (context_->launch->starts_early && access.region && access.region->allocation)
    access.is_early = !happens_before_.follows_launch_ahead(access);
  if (access.region && is_watched(*access.region)) with_vectors([&] { on_watched_access(access); });
}

void RaceDetector::on_watched_access(const Access& access) {
  const bool strong = is_strong(access);
  const bool is_shared = access.region->space == Space::shared;
  if (!is_shared && !needs_history(access, strong)) return;
  if (strong && patterns_.acquires[access.instruction.pc]) happens_before_.acquire(access);
  is_shared ? on_shared_access(access, strong) : on_global_access(access, strong);
  if (strong && access.kind != Access::Kind::load && patterns_.any_acquires && access.issuer < 0)
    happens_before_.release(access);
  if (context_->launch->lanes_in_step) happens_before_.keep_in_step(access.warp);
}

}  // namespace kerncheck::ptx
