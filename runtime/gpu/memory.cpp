// The part of Memory that allocates, frees, copies and fills.

#include "runtime/gpu/memory.hpp"

#include <sys/mman.h>

#include <cstring>

#include "core/util/error.hpp"

namespace kerncheck::runtime {
namespace {

// As a float it is NaN, and as an integer -1.
constexpr uint8_t kPoison = 0xff;
// A larger allocation commits its pages only as they are used, and is poisoned on its way to the
// host.
constexpr uint64_t kMaxPoisonedAtOnce = uint64_t{1} << 26;
constexpr uint64_t kMaxWholeInGiantCase = uint64_t{1} << 24;
constexpr size_t kMaxFreedRecords = 1 << 15;
// Kept unmapped on each side of the host's memory, so that an overrun is blamed on the right
// allocation.
constexpr uint64_t kGuardBytes = 4096;

ptx::TrackedBytes borrowed(void* pointer, uint64_t bytes) {
  ptx::TrackedBytes tracked;
  tracked.adopt(
      std::make_unique<ptx::BorrowedStorage>(std::span(static_cast<uint8_t*>(pointer), bytes)));
  return tracked;
}

ptx::ByteRanges rows_of(const Memory::Copy& copy, uint64_t first, uint64_t pitch) {
  ptx::ByteRanges rows;
  for (uint64_t row = 0; row < copy.height; ++row)
    rows.emplace_back(first + row * pitch, first + row * pitch + copy.width);
  ptx::normalize(rows);
  return rows;
}

}  // namespace

Memory::Memory(const ptx::Architecture& arch, Streams& streams, Reporter& reporter)
    : arch_(arch), streams_(streams), reporter_(reporter) {
  device.avoid_host_addresses();
}

uint64_t Memory::enter(ptx::Allocation& allocation, Kind kind, const HostStack& stack) {
  records_[allocation.address] = {kind, allocation.bytes.size(), stack};
  if (kind == Kind::device) bytes_in_use_ += allocation.bytes.size();
  return allocation.address;
}

uint64_t Memory::allocate(uint64_t bytes, Kind kind, const HostStack& stack) {
  if (bytes == 0) return 0;
  require(bytes <= arch_.memory_bytes() - (kind == Kind::device ? bytes_in_use_ : 0),
          cudaErrorMemoryAllocation);
  std::string name = fmt::format("allocation {}", ++allocations_);
  if (kind == Kind::device) {
    ptx::Allocation& allocation = *device.find(device.allocate(bytes, std::move(name)));
    if (bytes <= (giant_case ? kMaxWholeInGiantCase : kMaxPoisonedAtOnce))
      allocation.bytes.poison_with(kPoison);
    return enter(allocation, kind, stack);
  }
  void* block = mmap(nullptr, bytes + 2 * kGuardBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(block != MAP_FAILED, cudaErrorMemoryAllocation);
  void* first = static_cast<char*>(block) + kGuardBytes;
  return enter(device.place(address_of(first), borrowed(first, bytes), std::move(name)), kind,
               stack);
}

void Memory::register_host(void* pointer, uint64_t bytes, const HostStack& stack) {
  const uint64_t address = address_of(pointer);
  require(pointer != nullptr && bytes > 0);
  for (const auto& [start, other] : device.mapped()) {
    require(other->is_freed || start >= address + bytes || start + other->bytes.size() <= address,
            cudaErrorHostMemoryAlreadyRegistered);
  }
  if (!ptx::is_far(address))
    throw Unsupported(
        "cudaHostRegister needs an address above 4 GiB here; build the program with -pie");
  enter(
      device.place(address, borrowed(pointer, bytes), fmt::format("allocation {}", ++allocations_)),
      Kind::registered, stack);
}

void Memory::free(uint64_t address, std::initializer_list<Kind> kinds, const HostStack& stack) {
  if (address == 0) return;
  const ptx::Allocation* allocation = device.find(address);
  if (allocation && allocation->is_freed)
    reporter_.note(kCommandTarget, "memory was freed twice, and the second call returned an error");
  require(allocation && allocation->address == address && !allocation->is_freed &&
          !allocation->is_variable);
  Record& record = records_[address];
  require(std::ranges::count(kinds, record.kind) > 0);
  device.free(address);
  host_guard.forget(address);
  if (record.kind == Kind::device) bytes_in_use_ -= record.bytes;
  // The addresses stay taken, so that a later use of them is still known for what it is.
  if (record.kind == Kind::managed || record.kind == Kind::pinned)
    madvise(pointer_to(address), record.bytes, MADV_DONTNEED);
  record = {record.kind, record.bytes, record.allocated_at, stack};
  freed_.push_back(address);
  if (freed_.size() <= kMaxFreedRecords) return;
  const uint64_t oldest = freed_.front();
  freed_.pop_front();
  if (owner_of(oldest)) return;
  if (const Record& old = records_[oldest]; old.kind == Kind::managed || old.kind == Kind::pinned)
    munmap(pointer_to(oldest - kGuardBytes), old.bytes + 2 * kGuardBytes);
  records_.erase(oldest);
}

void Memory::free_all(const HostStack& stack) {
  std::vector<uint64_t> live;
  for (const auto& [address, record] : records_) {
    if (const ptx::Allocation* one = owner_of(address);
        one && !one->is_variable && record.kind != Kind::registered)
      live.push_back(address);
  }
  for (const uint64_t address : live) free(address, {records_[address].kind}, stack);
}

ptx::Allocation* Memory::owner_of(uint64_t address) const {
  ptx::Allocation* allocation = device.find(address);
  return allocation && !allocation->is_freed &&
                 address - allocation->address <= allocation->bytes.size()
             ? allocation
             : nullptr;
}

ptx::Allocation* Memory::locate(uint64_t address, uint64_t count, const Doer& doer) {
  ptx::Allocation* allocation = device.find(address);
  const uint64_t offset = allocation ? address - allocation->address : 0,
                 size = allocation ? allocation->bytes.size() : 0;
  if (allocation && !allocation->is_freed && offset <= size && count <= size - offset)
    return allocation;
  if (ptx::is_host_address(address)) {
    require(address != 0);
    // Registered memory is still the host's when it is no longer registered, and so is what lies
    // beside it.
    if (!allocation || offset >= size || records_[allocation->address].kind == Kind::registered)
      return nullptr;
  }
  require(allocation != nullptr);
  const std::string why = allocation->is_freed ? "has been freed" : fmt::format("has {}", size);
  report(
      {doer.target,
       {.kind = kinds::kOutOfBounds,
        .summary = fmt::format("{} reaches {} bytes at byte {} of {}, which {}", doer.what, count,
                               static_cast<int64_t>(offset), allocation->region.name, why),
        .allocation = allocation->address},
       "",
       "",
       doer.stack});
  throw Failure{cudaErrorInvalidValue};
}

void Memory::require_whole(const ptx::Allocation& allocation, uint64_t bytes,
                           std::string_view what) const {
  if (!giant_case) return;
  if (giant_case->stale.contains(allocation.address))
    throw Unsupported("{} needs what the other blocks would have written", what);
  if (bytes > kMaxWholeInGiantCase) throw Unsupported("{} would work through a giant tensor", what);
}

void Memory::copy(const Copy& copy, Stream& stream, const DoerPtr& doer) {
  if (copy.width == 0 || copy.height == 0) return;
  ptx::Allocation* from = locate(copy.from, copy.span(copy.from_pitch), *doer);
  ptx::Allocation* to = locate(copy.to, copy.span(copy.to_pitch), *doer);
  const uint64_t source = copy.from - (from ? from->address : 0),
                 target = copy.to - (to ? to->address : 0);
  const bool goes_to_host = ptx::is_host_address(copy.to);
  if (to) require_whole(*to, copy.span(copy.to_pitch), doer->what);
  if (from) {
    require_whole(*from, copy.span(copy.from_pitch), doer->what);
    from->bytes.materialize(source, copy.span(copy.from_pitch));
    const ptx::ByteRanges rows = rows_of(copy, source, copy.from_pitch);
    touch(*from, rows, false, stream, doer);
    guard_latest(*from, stream);
    if (goes_to_host) reach_host(*from, rows, *doer);
  }
  if (to) {
    to->bytes.materialize(target, copy.span(copy.to_pitch));
    touch(*to, rows_of(copy, target, copy.to_pitch), true, stream, doer);
    guard_latest(*to, stream);
  }
  for (uint64_t row = 0; row < copy.height; ++row) {
    const uint64_t in = source + row * copy.from_pitch, out = target + row * copy.to_pitch;
    if (from && !goes_to_host && (from != to || in + copy.width <= out || out + copy.width <= in)) {
      to->bytes.copy_from(from->bytes, in, out, copy.width);
      continue;
    }
    std::memmove(to ? to->bytes.data() + out : pointer_to(out),
                 from ? from->bytes.data() + in : pointer_to(in), copy.width);
    if (to) to->bytes.define(out, copy.width);
  }
}

void Memory::fill(const Copy& place, std::span<const uint8_t> pattern, Stream& stream,
                  const DoerPtr& doer) {
  if (place.width == 0 || place.height == 0) return;
  ptx::Allocation* allocation = locate(place.to, place.span(place.to_pitch), *doer);
  require(allocation != nullptr);
  require_whole(*allocation, place.span(place.to_pitch), doer->what);
  allocation->bytes.materialize(place.to - allocation->address, place.span(place.to_pitch));
  const ptx::ByteRanges rows = rows_of(place, place.to - allocation->address, place.to_pitch);
  touch(*allocation, rows, true, stream, doer);
  for (const auto& [first, end] : rows) {
    uint8_t* bytes = allocation->bytes.data() + first;
    std::memset(bytes, pattern[0], end - first);
    for (uint64_t i = 0; pattern.size() > 1 && i < end - first; ++i)
      bytes[i] = pattern[i % pattern.size()];
    allocation->bytes.define(first, end - first);
  }
}

void Memory::reach_host(ptx::Allocation& allocation, const ptx::ByteRanges& bytes,
                        const Doer& doer) {
  ptx::TrackedBytes& tracked = allocation.bytes;
  std::optional<std::pair<uint64_t, ptx::Origin>> tainted;
  bool has_unwritten = false;
  for (const auto& [first, end] : bytes) {
    if (tracked.is_defined(first, end - first)) continue;
    for (uint64_t at = first; at < end; ++at) {
      if (tracked.undefined_bits(at) == 0) continue;
      const std::optional<ptx::Origin> origin = tracked.origin(at);
      if (!origin) tracked.data()[at] = kPoison;
      has_unwritten |= !origin || origin->is_harmless();
      if (origin && !origin->is_harmless() && !tainted) tainted = {at, *origin};
    }
  }
  const DoerPtr& last = records_[allocation.address].last_launch;
  if (has_unwritten) {
    reporter_.note(last ? last->target : kCommandTarget,
                   fmt::format("bytes that nothing wrote reached the host, as 0xff{}",
                               last ? ", from memory that this kernel stored to at " +
                                          allocation.last_store.short_name()
                                    : ""));
  }
  if (!tainted) return;
  const auto& [offset, origin] = *tainted;
  Sighting sighting{doer.target, device.origins().explain(origin), "", "", doer.stack};
  sighting.defect.summary +=
      fmt::format(" reaches the host from byte {} of {}", offset, allocation.region.name);
  if (sighting.defect.allocation == 0) sighting.defect.allocation = allocation.address;
  if (const auto found = origins_.find(origin.launch); found != origins_.end()) {
    const Doer& cause = *found->second;
    sighting = {cause.target, sighting.defect, cause.launch, cause.saved_launch, cause.stack};
  }
  report(std::move(sighting));
}

void Memory::check_mapped(const HostStack& stack) {
  for (const auto& [address, allocation] : device.mapped()) {
    if (allocation->is_freed || !allocation->bytes.mask()) continue;
    // The host may not read what work that it has not waited for is still storing.
    const auto& touches = records_[address].touches;
    if (std::ranges::any_of(touches, [&](const Record::Touch& one) {
          return !streams_.host().covers(one.stream, one.tick);
        }))
      continue;
    reach_host(*allocation, {{0, allocation->bytes.size()}}, {kCommandTarget, "", stack});
    allocation->bytes.define_all();
  }
}

}  // namespace kerncheck::runtime
