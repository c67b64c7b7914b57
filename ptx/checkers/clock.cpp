#include "ptx/checkers/clock.hpp"

#include <algorithm>
#include <tuple>

namespace kerncheck::ptx {
namespace {

using Entry = Clock::Entry;

// An entry comes after all those that could make it redundant.
bool precedes(const Entry& a, const Entry& b) {
  return std::tuple(a.past.block, b.past.time, b.senses, b.past.actor) <
         std::tuple(b.past.block, a.past.time, a.senses, a.past.actor);
}

bool speaks_for(uint32_t actor, uint32_t other) {
  return actor == other || (actor == kAllWarps && is_threads(other));
}

}  // namespace

Clock::Clock(std::vector<Entry> entries) {
  std::ranges::sort(entries, precedes);
  adopt(std::move(entries));
}

void Clock::adopt(std::vector<Entry> sorted) {
  size_t kept = 0;
  for (size_t i = 0, first = 0; i < sorted.size(); ++i) {
    Entry entry = sorted[i];
    if (kept > 0 && sorted[kept - 1].past.block != entry.past.block) first = kept;
    for (size_t j = first; j < kept && entry.past.lanes != 0; ++j) {
      Entry& later = sorted[j];
      if (!speaks_for(later.past.actor, entry.past.actor) || (entry.senses & ~later.senses) != 0)
        continue;
      if (later.past.time == entry.past.time && later.senses == entry.senses)
        later.past.lanes |= entry.past.lanes;
      entry.past.lanes &= ~later.past.lanes;
    }
    if (entry.past.lanes != 0 && entry.past.time != 0 && entry.senses != 0) sorted[kept++] = entry;
  }
  sorted.resize(kept);
  entries_ = kept == 0 ? nullptr : std::make_shared<const std::vector<Entry>>(std::move(sorted));
}

Mask Clock::known(const Past& past, Sense sense) const {
  if (!entries_) return 0;
  Mask lanes = 0;
  auto entry = std::ranges::lower_bound(*entries_, past.block, {},
                                        [](const Entry& e) { return e.past.block; });
  for (;
       entry != entries_->end() && entry->past.block == past.block && entry->past.time >= past.time;
       ++entry) {
    if ((entry->senses & sense) != 0 && speaks_for(entry->past.actor, past.actor))
      lanes |= entry->past.lanes;
  }
  return lanes & past.lanes;
}

Clock Clock::joined(const Clock& other) const {
  if (!other.entries_ || entries_ == other.entries_) return *this;
  if (!entries_) return other;
  std::vector<Entry> both(entries_->size() + other.entries_->size());
  std::ranges::merge(*entries_, *other.entries_, both.begin(), precedes);
  Clock result;
  result.adopt(std::move(both));
  return result;
}

Clock Clock::mapped(const std::function<uint8_t(const Entry&)>& senses) const {
  if (!entries_ ||
      std::ranges::all_of(*entries_, [&](const Entry& e) { return senses(e) == e.senses; }))
    return *this;
  std::vector<Entry> entries = *entries_;
  for (Entry& entry : entries) entry.senses = senses(entry);
  Clock result;
  // Only the order among equal times may have changed, and that costs at most a spare entry.
  result.adopt(std::move(entries));
  return result;
}

}  // namespace kerncheck::ptx
