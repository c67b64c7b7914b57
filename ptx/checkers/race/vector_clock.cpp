// Joins and searches vector clocks, and drops the entries that others make redundant.

#include "ptx/checkers/race/vector_clock.hpp"

#include <algorithm>
#include <tuple>

namespace kerncheck::ptx {
namespace {

using Entry = VectorClock::Entry;

// An entry comes after all those that could make it redundant.
bool precedes(const Entry& a, const Entry& b) {
  return std::tuple(a.epoch.block, b.epoch.time, b.guarantees, b.epoch.actor) <
         std::tuple(b.epoch.block, a.epoch.time, a.guarantees, a.epoch.actor);
}

bool covers(uint32_t actor, uint32_t other) {
  return actor == other || (actor == kAllWarps && is_threads(other));
}

}  // namespace

VectorClock::VectorClock(std::vector<Entry> entries) {
  std::ranges::sort(entries, precedes);
  adopt(std::move(entries));
}

void VectorClock::adopt(std::vector<Entry> sorted) {
  size_t kept = 0;
  for (size_t i = 0, first = 0; i < sorted.size(); ++i) {
    Entry entry = sorted[i];
    if (kept > 0 && sorted[kept - 1].epoch.block != entry.epoch.block) first = kept;
    for (size_t j = first; j < kept && entry.epoch.lanes != 0; ++j) {
      Entry& later = sorted[j];
      if (!covers(later.epoch.actor, entry.epoch.actor) ||
          (entry.guarantees & ~later.guarantees) != 0)
        continue;
      if (later.epoch.time == entry.epoch.time && later.guarantees == entry.guarantees)
        later.epoch.lanes |= entry.epoch.lanes;
      entry.epoch.lanes &= ~later.epoch.lanes;
    }
    if (entry.epoch.lanes != 0 && entry.epoch.time != 0 && entry.guarantees != 0)
      sorted[kept++] = entry;
  }
  sorted.resize(kept);
  entries_ = kept == 0 ? nullptr : std::make_shared<const std::vector<Entry>>(std::move(sorted));
}

Mask VectorClock::known(const Epoch& epoch, Guarantee guarantee) const {
  if (!entries_) return 0;
  Mask lanes = 0;
  auto entry = std::ranges::lower_bound(*entries_, epoch.block, {},
                                        [](const Entry& e) { return e.epoch.block; });
  for (; entry != entries_->end() && entry->epoch.block == epoch.block &&
         entry->epoch.time >= epoch.time;
       ++entry) {
    if ((entry->guarantees & guarantee) != 0 && covers(entry->epoch.actor, epoch.actor))
      lanes |= entry->epoch.lanes;
  }
  return lanes & epoch.lanes;
}

uint32_t VectorClock::latest(uint32_t block, uint32_t actor, Guarantee guarantee) const {
  if (!entries_) return 0;
  const auto found = std::ranges::find_if(*entries_, [&](const Entry& e) {
    return e.epoch.block == block && e.epoch.actor == actor && (e.guarantees & guarantee) != 0;
  });
  return found == entries_->end() ? 0 : found->epoch.time;
}

VectorClock VectorClock::joined(const VectorClock& other) const {
  if (!other.entries_ || entries_ == other.entries_) return *this;
  if (!entries_) return other;
  std::vector<Entry> both(entries_->size() + other.entries_->size());
  std::ranges::merge(*entries_, *other.entries_, both.begin(), precedes);
  VectorClock result;
  result.adopt(std::move(both));
  return result;
}

VectorClock VectorClock::mapped(const std::function<Guarantees(const Entry&)>& guarantees) const {
  if (!entries_ ||
      std::ranges::all_of(*entries_, [&](const Entry& e) { return guarantees(e) == e.guarantees; }))
    return *this;
  std::vector<Entry> entries = *entries_;
  for (Entry& entry : entries) entry.guarantees = guarantees(entry);
  VectorClock result;
  // Only the order among equal times may have changed, and that costs at most a spare entry.
  result.adopt(std::move(entries));
  return result;
}

}  // namespace kerncheck::ptx
