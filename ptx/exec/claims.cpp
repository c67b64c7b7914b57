#include "ptx/exec/claims.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

constexpr uint64_t kLineBytes = 64;

using AtomicBits = std::atomic_ref<uint64_t>;

}  // namespace

void Claims::allow_stores(const Region& region, UndoLog::Snapshot* snapshot) {
  regions_[region.index].lines.reset(region.memory->size() / kLineBytes + 1);
  regions_[region.index].snapshot = snapshot;
}

// Each side sets its own bits before it reads the other's, so of a load and a store that meet, at
// least one sees the other.
void Claims::Core::claim(const Access& access) {
  Shared& shared = all_.regions_[access.region->index];
  const bool stores = access.kind != Access::Kind::load;
  if (shared.lines.empty() && stores) throw NeedsOneCore{};
  if (shared.lines.empty()) return;
  Own& own = own_[access.region->index];
  if (own.lines.empty()) {
    own.lines.reset(shared.lines.size());
    own.saved.reset(access.region->memory->size());
  }
  const auto claim_bits = [&](Line& mine, Claims::Line& theirs, uint64_t bits) {
    const uint64_t fresh = bits & ~mine.stored & ~(stores ? 0 : mine.loaded);
    if (fresh == 0) return;
    uint64_t taken = 0;
    if (stores) {
      taken = AtomicBits(theirs.stored).fetch_or(fresh);
      taken |= (AtomicBits(theirs.loaded) & ~mine.loaded) | AtomicBits(theirs.loaded_by_several);
    } else {
      if (const uint64_t again = AtomicBits(theirs.loaded).fetch_or(fresh) & fresh; again != 0)
        AtomicBits(theirs.loaded_by_several).fetch_or(again);
      taken = AtomicBits(theirs.stored);
    }
    if ((taken & fresh) != 0) throw NeedsOneCore{};
    (stores ? mine.stored : mine.loaded) |= fresh;
  };
  access.for_each_range([&](uint64_t offset, uint64_t count) {
    for (uint64_t at = offset, end = offset + count; at < end;) {
      const uint64_t line = at / kLineBytes, next = std::min(end, (line + 1) * kLineBytes);
      claim_bits(own.lines[line], shared.lines[line],
                 low_bits(static_cast<int>(next - at)) << at % kLineBytes);
      at = next;
    }
    for (const uint64_t at : {offset, offset + count - 1}) {
      if (!stores || !shared.snapshot || !own.saved.insert(at)) continue;
      const std::scoped_lock lock(all_.saving_);
      shared.snapshot->save(at, 1);
    }
  });
}

}  // namespace kerncheck::ptx
