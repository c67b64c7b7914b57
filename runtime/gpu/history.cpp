// The part of Memory that remembers the work on each allocation, and reports what is wrong with it.

#include <fmt/format.h>

#include "runtime/gpu/memory.hpp"

namespace kerncheck::runtime {
namespace {

using ptx::Footprint;

// A race with work that is further back than this on the same allocation goes unseen.
constexpr size_t kMaxTouches = 64;
constexpr size_t kMaxOrigins = 1024;
// Only the latest launches that left undefined values keep their saved memory.
constexpr size_t kMaxSavedOrigins = 8;

}  // namespace

void Memory::report_race(const ptx::Allocation& allocation, const Record::Touch& earlier,
                         const Footprint& footprint, const DoerPtr& doer) {
  const std::vector<ptx::Conflict> conflicts =
      ptx::conflicts_between(*earlier.footprint, footprint);
  if (conflicts.empty()) return;
  const auto [theirs, ours, byte] = conflicts[0];
  const Doer& other = *earlier.doer;
  Defect defect{
      .kind = kinds::kRace,
      .summary = fmt::format(
          "{} {} byte {} of {}, and {} {} it on another stream, with no order between them",
          other.what, Footprint::verb(theirs), byte, allocation.region.name, doer->what,
          Footprint::verb(ours)),
      .site = doer->kernel ? doer->kernel->sites[footprint.pcs[ours]] : Site{},
      .hint =
          "record an event after the first and have the second's stream wait for it, or put "
          "both on one stream",
      .other = other.kernel ? other.kernel->sites[earlier.footprint->pcs[theirs]] : Site{},
      .allocation = allocation.address};
  if (!doer->kernel) std::swap(defect.site, defect.other);
  report({doer->kernel ? doer->target : other.target, defect, doer->launch, "", doer->stack,
          other.stack});
}

void Memory::touch(ptx::Allocation& allocation, std::shared_ptr<const Footprint> footprint,
                   const Stream& stream, const DoerPtr& doer) {
  Record& record = records_[allocation.address];
  // Later work of the same stream on the same bytes stands for the earlier.
  std::erase_if(record.touches, [&](const Record::Touch& one) {
    return streams_.host().covers(one.stream, one.tick) ||
           (one.stream == stream.number && one.footprint->bytes == footprint->bytes);
  });
  for (const Record::Touch& earlier : record.touches) {
    if (!stream.clock.covers(earlier.stream, earlier.tick))
      report_race(allocation, earlier, *footprint, doer);
  }
  if (footprint->has_stores()) {
    ++record.version;
    allocation.is_blank = false;
    if (doer->kernel) record.last_launch = doer;
  }
  if (record.touches.size() == kMaxTouches) record.touches.pop_front();
  record.touches.push_back(
      {stream.number, stream.clock.of(stream.number), std::move(footprint), doer});
}

void Memory::touch(ptx::Allocation& allocation, ptx::ByteRanges bytes, bool stores,
                   const Stream& stream, const DoerPtr& doer) {
  auto footprint = std::make_shared<Footprint>();
  footprint->bytes[stores ? Footprint::kStored : Footprint::kLoaded] = std::move(bytes);
  touch(allocation, std::move(footprint), stream, doer);
}

void Memory::guard_latest(const ptx::Allocation& allocation, const Stream& stream) {
  if (!ptx::is_host_address(allocation.address)) return;
  const Record& record = records_[allocation.address];
  const Record::Touch& latest = record.touches.back();
  // Registered memory shares its pages with the program's other data.
  if (record.kind == Kind::pinned || record.kind == Kind::managed)
    host_guard.add(allocation, *latest.footprint, stream, latest.doer);
}

void Memory::remember_origin(uint32_t launch, DoerPtr doer) {
  origins_[launch] = std::move(doer);
  if (origins_.size() > kMaxOrigins) origins_.erase(origins_.begin());
  if (origins_.size() <= kMaxSavedOrigins) return;
  DoerPtr& old = std::prev(origins_.end(), kMaxSavedOrigins + 1)->second;
  old = std::make_shared<const Doer>(
      Doer{old->target, old->what, old->stack, old->launch, old->kernel});
}

void Memory::report(Sighting sighting) {
  if (const auto found = records_.find(sighting.defect.allocation); found != records_.end()) {
    sighting.allocated_at = found->second.allocated_at;
    sighting.freed_at = found->second.freed_at;
  }
  reporter_.finding(sighting);
}

}  // namespace kerncheck::runtime
