#pragma once

#include <algorithm>
#include <utility>

#include <cstring>

#include "ptx/checkers/race/race_detector.hpp"

namespace kerncheck::ptx {

/// Compares one access with the shadow memory, a cell at a time, and then records the access there.
/// One object serves the lanes of the access that share a clock.
class RaceDetector::AccessCheck {
 public:
  AccessCheck(RaceDetector& detector, const Access& access, const ThreadClock& clock,
              ShadowMemory& shadow, bool is_strong)
      : detector_(detector),
        access_(access),
        clock_(clock),
        shadow_(shadow),
        is_strong_(is_strong),
        is_shared_(access.region->space == Space::shared),
        needs_proxy_(access.issuer >= 0),
        since_(is_shared_ ? detector.phases_[owner_of(access).slot].started_at() : 0) {}

  /// Checks `bytes` of one lane. `offset` is where they start in the shadow's region, and `skip`
  /// where they start in the lane's own bytes.
  void check(int lane, uint64_t offset, int skip, int bytes) {
    piece_ = lane;
    lane_ = access_.thread_lane(lane);
    own_ = {detector_.context_->time, clock_.block, access_.actor,
            access_.actor > kAnyone ? ~Mask{0} : kLaneBits[lane_]};
    const int width = 1 << shadow_.shift();
    for (int done = 0; done < bytes; done += width) {
      cell_ = (offset + done) >> shadow_.shift();
      skip_ = skip + done;
      shadow_.disown(cell_);
      access_.kind == Access::Kind::load ? load() : store();
    }
  }

  /// Records the usual accesses, which plainly conflict with nothing. Returns the lanes that still
  /// need `check`.
  Mask check_fast(Mask lanes, uint32_t base) {
    own_ = {detector_.context_->time, clock_.block, access_.actor, 0};
    if (is_products(access_.actor)) return load_for_product(lanes, base);
    if (is_strong_ || needs_proxy_) return lanes;
    if (access_.kind == Access::Kind::store && is_shared_)
      return detector_.context_->has_clusters() ? lanes : store_over_settled(lanes, base);
    const bool is_usual_load = access_.kind == Access::Kind::load && is_threads(access_.actor) &&
                               shadow_.stores[kStrong].empty();
    return is_usual_load ? load_after_barrier(lanes, base) : lanes;
  }

  /// Adds a load to those of a cell. `lane` is one of the lanes that made it. Loads up to the
  /// time `since` are those of an earlier block.
  [[gnu::always_inline]] static void add_load(Epoch& loads, const Epoch& own, int lane,
                                              const ThreadClock& clock, uint32_t since) {
    if (loads.time <= since || clock.follows(lane, loads, kDone)) {
      loads = own;
    } else if (loads.block == own.block && loads.actor == own.actor) {
      loads = {std::max(loads.time, own.time), own.block, own.actor, loads.lanes | own.lanes};
    } else {
      const bool is_near =
          loads.block == own.block && is_threads(loads.actor) && is_threads(own.actor);
      loads = {std::max(loads.time, own.time), own.block, is_near ? kAllWarps : kAnyone, ~Mask{0}};
    }
  }

 private:
  using enum ShadowMemory::Strength;

  // With kMaxOlder, these bound the memory that one launch takes, at about 350 MB.
  static constexpr size_t kMaxLaterStores = 1 << 21;
  static constexpr size_t kMaxRaces = 1 << 20;

  static constexpr Mask kAllLanes = ~Mask{0};
  static constexpr uint32_t kChunk = 1 << ShadowMemory::kWidestShift;

  // For cells that were last stored before a block barrier, or never. Neighbouring lanes that load
  // the same address are recorded in one step.
  Mask load_after_barrier(Mask lanes, uint32_t base) {
    if (detector_.is_rerun_) return lanes;
    const int shift = shadow_.shift(), cells = access_.bytes >> shift;
    const AccessRecord* stores =
        shadow_.stores[kPlain].empty() ? nullptr : shadow_.stores[kPlain].data() + segment_cell();
    Epoch* loads = shadow_.loads[kPlain].data() + segment_cell();
    const uint32_t* offsets = access_.offsets.data();
    const Epoch own = own_;
    const Mask repeats = lanes & lanes << 1 & lanes_where([&](int lane) {
                           return offsets[lane] == offsets[lane - (lane > 0 ? 1 : 0)];
                         });
    Mask rest = 0;
    for_each_lane(lanes & ~repeats, [&](int lane) {
      const auto team =
          static_cast<Mask>(low_bits(1 + std::countr_one(repeats >> lane >> 1)) << lane);
      const uint32_t first = (offsets[lane] - base) >> shift, end = first + cells;
      for (uint32_t cell = first; stores && cell < end; ++cell) {
        if (!counts(stores[cell].epoch) || clock_.follows_through_barrier(stores[cell].epoch))
          continue;
        rest |= team;
        return;
      }
      for (uint32_t cell = first; cell < end; ++cell)
        add_load(loads[cell], {own.time, own.block, own.actor, team}, lane, clock_, since_);
    });
    return rest;
  }

  // For cells whose latest store is plainly before the product. Neighbours mostly share that store.
  Mask load_for_product(Mask lanes, uint32_t base) {
    if (detector_.is_rerun_ || shadow_.stores[kPlain].empty()) return lanes;
    lane_ = access_.issuer;
    const int shift = shadow_.shift(), cells = access_.bytes >> shift;
    uint32_t* loads = shadow_.product_loads[access_.actor % kWarpSize].data();
    Epoch approved;
    Mask rest = 0;
    for_each_lane(lanes, [&](int lane) {
      cell_ = (access_.offsets[lane] - base) >> shift;
      for (const uint64_t end = cell_ + cells; cell_ < end; ++cell_) {
        const AccessRecord& store = shadow_.stores[kPlain][cell_];
        if (store.epoch.time != approved.time) {
          approved = store.epoch;
          approved.lanes = kAllLanes;
          approved.lanes = proxied_lanes(approved) & clock_.before(lane_, approved, kSeen);
        }
        if ((store.epoch.lanes & approved.lanes) == 0 || newest(kStrong)) rest |= kLaneBits[lane];
        loads[cell_] = own_.time;
      }
    });
    return rest;
  }

  // For cells of shared memory whose every access is settled. See SharedPhase.
  Mask store_over_settled(Mask lanes, uint32_t base) {
    const SharedPhase& phase = detector_.phases_[access_.warp.block->slot];
    if (phase.may_meet_load(access_)) return lanes;
    const int shift = shadow_.shift(), cells = access_.bytes >> shift;
    AccessRecord* plain = shadow_.stores[kPlain].data();
    const AccessRecord* strong =
        shadow_.stores[kStrong].empty() ? nullptr : shadow_.stores[kStrong].data();
    const auto is_open = [until = phase.settled_until(),
                          block = own_.block](const AccessRecord& store) {
      return store.epoch.time > until && store.epoch.block == block;
    };
    const AccessRecord first = record();
    const auto overwrite = [&](AccessRecord& cell, int lane) {
      cell = first;
      cell.epoch.lanes = kLaneBits[lane];
      cell.thread = first.thread + lane;
    };
    if (access_.is_coalesced && lanes == ~Mask{0} && cells == 1 && !strong) {
      AccessRecord* row = plain + ((access_.lowest - base) >> shift);
      if (std::none_of(row, row + kWarpSize, is_open)) {
        for (int lane = 0; lane < kWarpSize; ++lane) overwrite(row[lane], lane);
        return 0;
      }
    }
    Mask rest = 0;
    for_each_lane(lanes, [&](int lane) {
      const uint32_t start = (access_.offsets[lane] - base) >> shift, end = start + cells;
      // Often many lanes store one value to one place.
      if (const Epoch& there = plain[start].epoch;
          there.time == first.epoch.time && rest == 0 &&
          access_.stores_alike(lane, first_lane(there.lanes))) {
        for (uint32_t cell = start; cell < end; ++cell) plain[cell].epoch.lanes |= kLaneBits[lane];
        return;
      }
      for (uint32_t cell = start; cell < end; ++cell) {
        if (!is_open(plain[cell]) && !(strong && is_open(strong[cell]))) continue;
        rest |= kLaneBits[lane];
        return;
      }
      for (uint32_t cell = start; cell < end; ++cell) overwrite(plain[cell], lane);
    });
    return rest;
  }

  // The cell from which the access's 32-bit offsets count.
  [[nodiscard]] uint64_t segment_cell() const { return access_.base >> shadow_.shift(); }

  // Whether an epoch in the shadow is an access that this one can race with. Shared cells are not
  // cleared between blocks, so they may hold an earlier block's.
  [[nodiscard]] bool counts(const Epoch& epoch) const { return epoch.time > since_; }

  // What a store must know of the loads before it. See LoadsInFlight.
  [[nodiscard]] static Guarantee needed_before(const Epoch& store) {
    return store.actor > kAnyone ? kLanded : kDone;
  }

  [[nodiscard]] AccessRecord record() const {
    const Instruction& op = access_.instruction;
    return {own_, op.pc, static_cast<uint32_t>(access_.warp.index * kWarpSize + lane_),
            op.order.block_only};
  }

  [[nodiscard]] const AccessRecord* newest(ShadowMemory::Strength strength) const {
    const ZeroedArray<AccessRecord>& cells = shadow_.stores[strength];
    return !cells.empty() && counts(cells[cell_].epoch) ? &cells[cell_] : nullptr;
  }
  [[nodiscard]] const AccessRecord* next(const AccessRecord* store) const {
    return store->older == 0 ? nullptr : &detector_.older_[store->older];
  }

  // The lanes of a store that this thread sees.
  [[nodiscard]] Mask seen_lanes(const AccessRecord& store) const {
    const Mask lanes = clock_.before(lane_, store.epoch, kSeen);
    if (lanes == store.epoch.lanes || !detector_.context_->kernel->code[store.pc].sets_up_mbarrier)
      return lanes;
    return lanes | clock_.vector_clock.known(store.epoch, kInitFenced);
  }

  // The lanes of a store that lack no proxy fence before this asynchronous load.
  [[nodiscard]] Mask proxied_lanes(const Epoch& store) const {
    if (access_.is_of_tensor_map) {
      const Epoch acquisition = acquisition_of(access_.address(0), own_.block, store.time);
      return clock_.vector_clock.known(acquisition, kDone) &
             clock_.vector_clock.known(store, kMapAcquired);
    }
    if (!is_threads(store.actor)) return store.lanes;
    return clock_.vector_clock.known(store, is_shared_ ? kProxiedShared : kProxiedGlobal);
  }

  [[nodiscard]] const AccessRecord* first_unordered(const AccessRecord* store) const {
    for (; store && seen_lanes(*store) == store->epoch.lanes; store = next(store)) {
      // The older ones are this block's too, and a histogram may have left thousands.
      if (is_shared_ && clock_.follows_through_barrier(store->epoch) &&
          !detector_.context_->has_clusters())
        return nullptr;
    }
    return store;
  }

  [[nodiscard]] ChunkKey place() const {
    return {access_.region->index, is_shared_ ? static_cast<uint32_t>(owner_of(access_).number) : 0,
            (cell_ << shadow_.shift()) / kChunk};
  }
  [[nodiscard]] uint32_t cell_bytes() const { return low_bits(1 << shadow_.shift()); }
  [[nodiscard]] uint32_t bytes_in_chunk() const {
    return cell_bytes() << (cell_ << shadow_.shift()) % kChunk;
  }

  [[gnu::noinline]] void mark_racy(AccessRecord store, Race::Kind kind) {
    if (const Mask unseen = store.epoch.lanes & ~clock_.before(lane_, store.epoch, kSeen);
        unseen != 0 && store.epoch.actor < kAnyone)
      store.thread = store.thread / kWarpSize * kWarpSize + first_lane(unseen);
    std::vector<Race>& all = detector_.races_;
    const Race race{store, record(), access_.region->index, kind};
    if (all.size() < kMaxRaces || all.back().store.pc != store.pc ||
        all.back().other.pc != race.other.pc)
      all.push_back(race);
    RacyBytes& racy = detector_.racy_;
    if (!std::exchange(access_.racy, &racy)) racy = {};
    racy.lanes |= kLaneBits[piece_];
    racy.bytes[piece_] |= cell_bytes() << skip_;
    racy.races[piece_] = static_cast<uint32_t>(all.size() - 1);
  }

  // Stores that are unordered among themselves hold one value, or else have already made the cell
  // undefined. So it is enough for a load to come after any one of them.
  void check_plain_stores(const AccessRecord* first) {
    const AccessRecord* seen = first;
    while (seen && seen_lanes(*seen) == 0) seen = next(seen);
    if (!seen) return mark_racy(*first, Race::Kind::load);
    if (needs_proxy_ && proxied_lanes(seen->epoch) == 0)
      mark_racy(*seen, access_.is_of_tensor_map ? Race::Kind::unfenced_map : Race::Kind::unproxied);
  }

  [[gnu::noinline]] void check_later_stores() {
    const auto found = detector_.later_stores_.find(place());
    if (found == detector_.later_stores_.end()) return;
    const std::vector<LaterStore>& later_stores = found->second;
    auto later = std::ranges::upper_bound(later_stores, own_.time, {},
                                          [](const LaterStore& t) { return t.store.epoch.time; });
    for (uint32_t open = bytes_in_chunk(); later != later_stores.end() && open != 0; ++later) {
      if ((later->bytes & open) == 0 || (later->is_strong && is_strong_)) continue;
      const auto storer = static_cast<int>(later->store.thread % kWarpSize);
      if (!later->clock.follows(storer, own_, kDone))
        return mark_racy(later->store, Race::Kind::load);
      if (!later->clock.follows(storer, own_, needed_before(later->store.epoch)))
        return mark_racy(later->store, Race::Kind::refill);
      if (!later->is_strong) open &= ~later->bytes;
    }
  }

  void load() {
    if (const AccessRecord* plain = newest(kPlain)) check_plain_stores(plain);
    if (const AccessRecord* conflict = is_strong_ ? nullptr : first_unordered(newest(kStrong)))
      mark_racy(*conflict, Race::Kind::load);
    if (detector_.is_rerun_) return check_later_stores();
    if (is_products(own_.actor)) {
      shadow_.product_loads[own_.actor % kWarpSize][cell_] = own_.time;
    } else {
      add_load(shadow_.loads[is_strong_ ? kStrong : kPlain][cell_], own_, lane_, clock_, since_);
    }
  }

  // Whether the store leaves the cell as it is.
  [[nodiscard, gnu::noinline]] bool is_silent() const {
    if (access_.kind == Access::Kind::atomic) return false;
    const TrackedBytes& memory = is_shared_ ? owner_of(access_).shared : *access_.region->memory;
    const size_t first =
        (is_shared_ ? access_.region->base_offset : 0) + (cell_ << shadow_.shift());
    const size_t width = size_t{1} << shadow_.shift();
    return memory.is_defined(first, width) &&
           std::memcmp(memory.data() + first, &access_.stored_bytes(piece_)[skip_], width) == 0;
  }

  [[nodiscard]] bool differs_from(int lane) const {
    return !access_.stores_alike(lane, piece_) &&
           std::memcmp(&access_.stored_bytes(lane)[skip_], &access_.stored_bytes(piece_)[skip_],
                       size_t{1} << shadow_.shift()) != 0;
  }

  [[nodiscard]] bool has_lanes_that_differ() const {
    return (access_.inside & lanes_where([&](int lane) {
              return access_.address(lane) == access_.address(piece_) && differs_from(lane);
            })) != 0;
  }

  // Whether either store's value is acceptable: for the total of a butterfly reduction, or for a
  // tensor whose target file says so.
  [[nodiscard]] bool may_overwrite(const AccessRecord& conflict) const {
    const uint32_t pc = access_.instruction.pc;
    if (conflict.pc == pc && conflict.epoch.block == own_.block &&
        detector_.patterns_.stores_total[pc] && has_lanes_that_differ())
      return true;
    const std::vector<Site>& sites = detector_.context_->kernel->sites;
    const bool any_may_win =
        access_.region->buffer
            ? access_.region->buffer->any_store_may_win
            : detector_.context_->launch->scatters_may_race && detector_.patterns_.scatters[pc];
    return any_may_win && sites[conflict.pc].line == sites[pc].line;
  }

  // Makes this store the cell's latest, and chains the previous one behind it unless it is ordered
  // before this one.
  void keep_both(AccessRecord& latest) {
    AccessRecord own = record();
    if (clock_.follows(lane_, latest.epoch, kSeen)) {
      own.older = latest.older;
    } else if (detector_.older_.size() < kMaxOlder) {
      own.older = static_cast<uint32_t>(detector_.older_.size());
      detector_.older_.push_back(latest);
    } else {
      detector_.has_overflowed_ = true;
    }
    latest = own;
  }

  // Another lane of this very instruction has stored here.
  void join(AccessRecord& latest) {
    if (!is_strong_ && differs_from(first_lane(latest.epoch.lanes)) && !may_overwrite(latest))
      mark_racy(latest, Race::Kind::store);
    latest.epoch.lanes |= own_.lanes;
  }

  // Whether a product that has read the cell may not have ended.
  [[nodiscard]] bool meets_product() const {
    const auto owner = static_cast<uint32_t>(owner_of(access_).number);
    for (int warpgroup = 0; const ZeroedArray<uint32_t>& times : shadow_.product_loads) {
      const uint32_t actor = actor_of(kWarpsPerGroup * warpgroup++, Agent::products);
      if (!times.empty() && times[cell_] > since_ &&
          times[cell_] > clock_.vector_clock.latest(owner, actor, kDone))
        return true;
    }
    return false;
  }

  // Whether two strong accesses are too far apart for the scope of one of them.
  [[nodiscard]] bool is_out_of_scope(const AccessRecord& other) const {
    if (other.epoch.block == own_.block) return false;
    const LaunchContext& context = *detector_.context_;
    const MemoryOrder& order = access_.instruction.order;
    return other.block_only || order.block_only ||
           ((order.cluster_only || context.kernel->code[other.pc].order.cluster_only) &&
            !context.share_cluster(other.epoch.block, own_.block));
  }

  // Keeps this store for the second run, if it races with a load that has already been made.
  void note_racing_loads() {
    bool races_with_load = !shadow_.product_loads.empty() && meets_product();
    if (races_with_load && is_silent()) return;
    for (const auto strength : {kPlain, kStrong}) {
      if (shadow_.loads[strength].empty() || (is_strong_ && strength == kStrong)) continue;
      Epoch& loads = shadow_.loads[strength][cell_];
      const bool is_ordered = !counts(loads) || clock_.follows(lane_, loads, needed_before(own_));
      if (!is_ordered && is_silent()) return;
      races_with_load |= !is_ordered;
      if (!is_strong_) loads = {};
    }
    if (!races_with_load) return;
    if (++detector_.later_store_count_ > kMaxLaterStores) {
      detector_.has_overflowed_ = true;
      return;
    }
    detector_.later_stores_[place()].push_back({record(), bytes_in_chunk(), is_strong_, clock_});
  }

  [[gnu::noinline]] void store() {
    AccessRecord& latest = shadow_.stores[is_strong_ ? kStrong : kPlain][cell_];
    if (latest.epoch.time == own_.time) return join(latest);
    if (!detector_.is_rerun_) note_racing_loads();
    const AccessRecord* strong = newest(kStrong);
    const AccessRecord* conflict = first_unordered(newest(kPlain));
    if (!conflict && !is_strong_) conflict = first_unordered(strong);
    if (!conflict && is_strong_ && strong && is_out_of_scope(*strong))
      conflict = first_unordered(strong);
    if (conflict && !is_silent() && !may_overwrite(*conflict))
      mark_racy(*conflict, Race::Kind::store);
    // An atomic whose result is used has read the earlier stores, so whatever follows it follows
    // them.
    const bool overtakes =
        is_strong_ ? detector_.patterns_.acquires[access_.instruction.pc] : !conflict;
    if (overtakes || !counts(latest.epoch)) {
      if (strong && !is_strong_ && !conflict) shadow_.stores[kStrong][cell_] = {};
      latest = record();
    } else {
      keep_both(latest);
    }
  }

  RaceDetector& detector_;
  const Access& access_;
  const ThreadClock& clock_;
  ShadowMemory& shadow_;
  bool is_strong_, is_shared_, needs_proxy_;
  uint32_t since_;  // The accesses up to this time are not those of this block or its cluster.
  int piece_ = 0;   // The lane of the access.
  int lane_ = 0;    // The lane of the thread that made it, which differs only for a bulk copy.
  int skip_ = 0;    // Where the cell starts in the lane's bytes.
  uint64_t cell_ = 0;
  Epoch own_;
};

}  // namespace kerncheck::ptx
