#include "ptx/checkers/race/shared_phase.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

// With more copies unsettled than this, they are no longer listed, and nothing settles any more.
constexpr size_t kMaxCopies = 4096;

}  // namespace

void SharedPhase::start(const Block& block) {
  bytes_ = block.shared.size();
  stored_.reset(bytes_);
  loaded_.reset(bytes_);
  copies_.clear();
  drop_deferred();
  has_lost_copies_ = false;
  settled_until_ = started_at_ = block.warps[0].context->time;
}

void SharedPhase::add_copy(const Access& access, const Epoch& epoch) {
  has_lost_copies_ |= copies_.size() == kMaxCopies;
  if (!has_lost_copies_)
    copies_.push_back({span_of(access), epoch, access.kind != Access::Kind::load});
}

void SharedPhase::defer(const Access& load, const Epoch& epoch, uint32_t warp_converged) {
  auto& [pattern, shape] = recent_shapes_[load.pattern % recent_shapes_.size()];
  if (load.pattern == 0 || pattern != load.pattern) {
    pattern = load.pattern;
    shape = static_cast<uint32_t>(shapes.size());
    for (uint32_t& offset : shapes.emplace_back(load.offsets)) offset -= load.lowest;
  }
  // Built in place, since a copy would wait for these narrow stores.
  DeferredLoad& entry = deferred.emplace_back();
  entry.shape = shape;
  entry.lowest = load.lowest;
  entry.epoch = epoch;
  entry.warp_converged = warp_converged;
  entry.region = load.region->index;
  entry.bytes = load.bytes;
}

void SharedPhase::drop_deferred() {
  deferred.clear();
  shapes.clear();
  recent_shapes_ = {};
}

void SharedPhase::settle(const ThreadClock& clock) {
  drop_deferred();
  if (has_lost_copies_) return;
  stored_.reset(bytes_);
  loaded_.reset(bytes_);
  std::erase_if(copies_, [&](const Copy& copy) {
    return clock.vector_clock.known(copy.epoch, kSeen) == copy.epoch.lanes;
  });
  for (const Copy& copy : copies_) (copy.stores ? stored_ : loaded_).insert(copy.span);
  settled_until_ = copies_.empty() ? clock.block_synced : copies_[0].epoch.time - 1;
}

}  // namespace kerncheck::ptx
