#pragma once

#include <algorithm>
#include <utility>

#include "ptx/checkers/races.hpp"

namespace kerncheck::ptx {

/// One access by lanes with one outlook, a cell at a time.
class Races::Visit {
 public:
  Visit(Races& races, const Access& access, const Outlook& outlook, History& history,
        bool is_strong)
      : races_(races),
        access_(access),
        outlook_(outlook),
        history_(history),
        is_strong_(is_strong),
        is_shared_(access.region->space == Space::shared),
        needs_proxy_(access.issuer >= 0) {}

  /// `offset` is in the region's storage, and `skip` in the lane's own bytes.
  void visit(int lane, uint32_t offset, int skip, int bytes) {
    piece_ = lane;
    lane_ = access_.thread_lane(lane);
    own_ = {races_.machine_->time, outlook_.block, access_.actor,
            access_.actor > kAnyone ? ~Mask{0} : kLaneBits[lane_]};
    const int width = 1 << history_.shift();
    for (int done = 0; done < bytes; done += width) {
      cell_ = (offset + done) >> history_.shift();
      skip_ = skip + done;
      access_.kind == Access::Kind::load ? load() : store();
    }
  }

  /// Deals with the usual accesses, which meet no other. Returns the lanes that still need a visit.
  Mask take_short_cut(Mask lanes, uint32_t base) {
    if (!is_threads(access_.actor) || is_strong_ || !history_.stores[kStrong].empty()) return lanes;
    own_ = {races_.machine_->time, outlook_.block, access_.actor, 0};
    if (access_.kind == Access::Kind::load) return load_settled(lanes, base);
    return access_.kind == Access::Kind::store ? store_uncontested(lanes, base) : lanes;
  }

 private:
  using enum History::Strength;

  // These bound the memory that one launch takes, at about 350 MB.
  static constexpr size_t kMaxOlder = 1 << 22;
  static constexpr size_t kMaxThreats = 1 << 21;
  static constexpr size_t kMaxRaces = 1 << 20;

  static constexpr uint32_t kChunk = 1 << History::kWidestShift;

  // For cells that were last stored before a barrier, or never. Neighbouring lanes that load one
  // place go together: whatever the first of them leaves, the others only add their lanes to.
  Mask load_settled(Mask lanes, uint32_t base) {
    if (races_.foresees_ || needs_proxy_) return lanes;
    const int shift = history_.shift(), cells = access_.bytes >> shift;
    const Touch* stores =
        history_.stores[kPlain].empty() ? nullptr : history_.stores[kPlain].data();
    Past* loads = history_.loads[kPlain].data();
    const uint32_t* offsets = access_.offsets.data();
    const Past own = own_;
    const Mask repeats = lanes & lanes << 1 & lanes_where([&](int lane) {
                           return offsets[lane] == offsets[lane - (lane > 0 ? 1 : 0)];
                         });
    Mask rest = 0;
    for_each_lane(lanes & ~repeats, [&](int lane) {
      const auto team =
          static_cast<Mask>(low_bits(1 + std::countr_one(repeats >> lane >> 1)) << lane);
      const uint32_t first = (offsets[lane] - base) >> shift, end = first + cells;
      for (uint32_t cell = first; stores && cell < end; ++cell) {
        if (!counts(stores[cell].past) || outlook_.is_behind_barrier(stores[cell].past)) continue;
        rest |= team;
        return;
      }
      for (uint32_t cell = first; cell < end; ++cell)
        add_load(loads[cell], lane, {own.time, own.block, own.actor, team});
    });
    return rest;
  }

  // For an output that nothing reads, and whose cells have one writer each.
  Mask store_uncontested(Mask lanes, uint32_t base) {
    if (is_shared_ || access_.bytes != 1 << history_.shift() || !history_.loads[kPlain].empty() ||
        !history_.loads[kStrong].empty())
      return lanes;
    Touch* cells = history_.stores[kPlain].data();
    const int shift = history_.shift();
    const uint32_t* offsets = access_.offsets.data();
    const Touch first = touch();
    Mask rest = 0;
    for_each_lane(lanes, [&, first](int lane) {
      Touch& latest = cells[(offsets[lane] - base) >> shift];
      const bool is_own = latest.past.block == first.past.block &&
                          latest.past.actor == first.past.actor &&
                          latest.past.lanes == kLaneBits[lane] && latest.older == 0;
      if (latest.past.time == 0 || is_own) {
        latest = first;
        latest.past.lanes = kLaneBits[lane];
        latest.thread = first.thread + lane;
      } else {
        rest |= kLaneBits[lane];
      }
    });
    return rest;
  }

  // Shared cells are not cleared between blocks.
  [[nodiscard]] bool counts(const Past& past) const {
    return past.time != 0 && (!is_shared_ || past.block == own_.block);
  }

  [[nodiscard]] Touch touch() const {
    const Instruction& op = access_.instruction;
    return {own_, op.pc, static_cast<uint32_t>(access_.warp.index * kWarpSize + lane_),
            op.order.block_only};
  }

  [[nodiscard]] const Touch* newest(History::Strength strength) const {
    const std::vector<Touch>& cells = history_.stores[strength];
    return !cells.empty() && counts(cells[cell_].past) ? &cells[cell_] : nullptr;
  }
  [[nodiscard]] const Touch* next(const Touch* store) const {
    return store->older == 0 ? nullptr : &races_.older_[store->older];
  }

  [[nodiscard]] const Touch* first_unordered(const Touch* store) const {
    for (; store && outlook_.follows(lane_, store->past, kSeen); store = next(store)) {
      // The older ones are this block's too, and a histogram may have left thousands.
      if (is_shared_ && outlook_.is_behind_barrier(store->past)) return nullptr;
    }
    return store;
  }

  [[nodiscard]] Place place() const {
    return {access_.region->index, is_shared_ ? own_.block : 0,
            (cell_ << history_.shift()) / kChunk};
  }
  [[nodiscard]] uint32_t cell_bytes() const { return low_bits(1 << history_.shift()); }
  [[nodiscard]] uint32_t bytes_in_chunk() const {
    return cell_bytes() << (cell_ << history_.shift()) % kChunk;
  }

  [[gnu::noinline]] void doubt(Touch store, Race::Kind kind) {
    if (const Mask unseen = store.past.lanes & ~outlook_.before(lane_, store.past, kSeen);
        unseen != 0 && store.past.actor < kAnyone)
      store.thread = store.thread / kWarpSize * kWarpSize + first_lane(unseen);
    std::vector<Race>& all = races_.races_;
    const Race race{store, touch(), access_.region->index, kind};
    if (all.size() < kMaxRaces || all.back().store.pc != store.pc ||
        all.back().other.pc != race.other.pc)
      all.push_back(race);
    Taint& taint = races_.taint_;
    if (!std::exchange(access_.taint, &taint)) taint = {};
    taint.lanes |= kLaneBits[piece_];
    taint.bytes[piece_] |= cell_bytes() << skip_;
    taint.races[piece_] = static_cast<uint32_t>(all.size() - 1);
  }

  // Stores that are unordered among themselves hold one value, or else have spoiled it. So it is
  // enough to come after any of them.
  void check_plain_stores(const Touch* first) {
    const Touch* seen = first;
    while (seen && outlook_.before(lane_, seen->past, kSeen) == 0) seen = next(seen);
    if (!seen) return doubt(*first, Race::Kind::load);
    if (needs_proxy_ && is_threads(seen->past.actor) &&
        outlook_.clock.known(seen->past, kProxied) == 0)
      doubt(*seen, Race::Kind::unproxied);
  }

  [[gnu::noinline]] void check_threats() {
    const auto found = races_.threats_.find(place());
    if (found == races_.threats_.end()) return;
    const std::vector<Threat>& threats = found->second;
    auto threat = std::ranges::upper_bound(threats, own_.time, {},
                                           [](const Threat& t) { return t.store.past.time; });
    for (uint32_t open = bytes_in_chunk(); threat != threats.end() && open != 0; ++threat) {
      if ((threat->bytes & open) == 0 || (threat->is_strong && is_strong_)) continue;
      if (!threat->outlook.follows(static_cast<int>(threat->store.thread % kWarpSize), own_, kDone))
        return doubt(threat->store, Race::Kind::load);
      if (!threat->is_strong) open &= ~threat->bytes;
    }
  }

  void load() {
    if (const Touch* plain = newest(kPlain)) check_plain_stores(plain);
    if (const Touch* rival = is_strong_ ? nullptr : first_unordered(newest(kStrong)))
      doubt(*rival, Race::Kind::load);
    if (races_.foresees_) return check_threats();
    add_load(history_.loads[is_strong_ ? kStrong : kPlain][cell_], lane_, own_);
  }

  [[gnu::always_inline]] void add_load(Past& loads, int lane, Past own) const {
    if (!counts(loads) || outlook_.follows(lane, loads, kDone)) {
      loads = own;
    } else if (loads.block == own.block && loads.actor == own.actor) {
      loads = {own.time, own.block, own.actor, loads.lanes | own.lanes};
    } else {
      const bool is_near =
          loads.block == own.block && is_threads(loads.actor) && is_threads(own.actor);
      loads = {own.time, own.block, is_near ? kAllWarps : kAnyone, ~Mask{0}};
    }
  }

  // Whether the store leaves the cell as it is.
  [[nodiscard, gnu::noinline]] bool is_silent() const {
    if (access_.kind == Access::Kind::atomic) return false;
    const Arena& arena = is_shared_ ? access_.warp.block->shared : access_.region->arena;
    const size_t first = access_.region->arena_offset + (size_t{cell_} << history_.shift());
    for (int byte = 0; byte < 1 << history_.shift(); ++byte) {
      if (arena.data[first + byte] != access_.stored_byte(piece_, skip_ + byte)) return false;
      if (!arena.undefined.empty() && arena.undefined[first + byte] != 0) return false;
    }
    return true;
  }

  [[nodiscard]] bool differs_from(int lane) const {
    for (int byte = skip_; byte < skip_ + (1 << history_.shift()); ++byte) {
      if (access_.stored_byte(lane, byte) != access_.stored_byte(piece_, byte)) return true;
    }
    return false;
  }

  [[nodiscard]] bool has_lanes_that_differ() const {
    return (access_.inside & lanes_where([&](int lane) {
              return access_.addresses[lane] == access_.addresses[piece_] && differs_from(lane);
            })) != 0;
  }

  [[nodiscard]] bool may_overwrite(const Touch& rival) const {
    const uint32_t pc = access_.instruction.pc;
    if (rival.pc == pc && rival.past.block == own_.block && races_.intent_.stores_total[pc] &&
        has_lanes_that_differ())
      return true;
    const std::vector<Site>& sites = races_.machine_->program->sites;
    return access_.region->buffer && access_.region->buffer->any_store_may_win &&
           sites[rival.pc].line == sites[pc].line;
  }

  void keep_beside(Touch& latest) {
    Touch own = touch();
    if (outlook_.follows(lane_, latest.past, kSeen)) {
      own.older = latest.older;
    } else if (races_.older_.size() < kMaxOlder) {
      own.older = static_cast<uint32_t>(races_.older_.size());
      races_.older_.push_back(latest);
    } else {
      races_.has_forgotten_ = true;
    }
    latest = own;
  }

  // Another lane of this very instruction has stored here.
  void join(Touch& latest) {
    if (!is_strong_ && differs_from(first_lane(latest.past.lanes)) && !may_overwrite(latest))
      doubt(latest, Race::Kind::store);
    latest.past.lanes |= own_.lanes;
  }

  void threaten_loads() {
    bool threatens = false;
    for (const auto strength : {kPlain, kStrong}) {
      if (history_.loads[strength].empty() || (is_strong_ && strength == kStrong)) continue;
      Past& loads = history_.loads[strength][cell_];
      const bool is_ordered = !counts(loads) || outlook_.follows(lane_, loads, kDone);
      if (!is_ordered && is_silent()) return;
      threatens |= !is_ordered;
      if (!is_strong_) loads = {};
    }
    if (!threatens) return;
    if (++races_.threat_count_ > kMaxThreats) {
      races_.has_forgotten_ = true;
      return;
    }
    races_.threats_[place()].push_back({touch(), bytes_in_chunk(), is_strong_, outlook_});
  }

  [[gnu::noinline]] void store() {
    Touch& latest = history_.stores[is_strong_ ? kStrong : kPlain][cell_];
    if (latest.past.time == own_.time) return join(latest);
    if (!races_.foresees_) threaten_loads();
    const Touch* strong = newest(kStrong);
    const Touch* rival = first_unordered(newest(kPlain));
    if (!rival && !is_strong_) rival = first_unordered(strong);
    if (!rival && is_strong_ && strong && strong->past.block != own_.block &&
        (strong->block_only || access_.instruction.order.block_only))
      rival = first_unordered(strong);
    if (rival && !is_silent() && !may_overwrite(*rival)) doubt(*rival, Race::Kind::store);
    // What comes after an atomic that has read its forerunners comes after them too.
    const bool overtakes = is_strong_ ? races_.intent_.acquires[access_.instruction.pc] : !rival;
    if (overtakes || !counts(latest.past)) {
      if (strong && !is_strong_ && !rival) history_.stores[kStrong][cell_] = {};
      latest = touch();
    } else {
      keep_beside(latest);
    }
  }

  Races& races_;
  const Access& access_;
  const Outlook& outlook_;
  History& history_;
  bool is_strong_, is_shared_, needs_proxy_;
  int piece_ = 0, lane_ = 0, skip_ = 0;
  uint32_t cell_ = 0;
  Past own_;
};

}  // namespace kerncheck::ptx
