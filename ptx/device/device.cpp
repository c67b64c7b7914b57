// The part of Device that a driver calls: allocation, views and copies.

#include "ptx/device/device.hpp"

#include <algorithm>
#include <bit>

#include "core/util/error.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kMinLaunchesToPrune = 64;
constexpr size_t kMaxLatelyFreed = 1 << 15;
// An access that misses the host's mapped memory by less is blamed on it.
constexpr uint64_t kMappedMargin = 2048;

void check_size(uint64_t bytes, const std::string& name) {
  if (bytes > kMaxFarBytes)
    throw InputError("{} would have {} bytes, and at most {} fit", name, bytes, kMaxFarBytes);
}

}  // namespace

size_t Device::unused_window() {
  if (windows_.size() < kAllocationWindows) return windows_.size();
  if (freed_windows_.empty())
    throw Unsupported("at most {} allocations may be live at once", kAllocationWindows);
  const size_t window = freed_windows_.front();
  freed_windows_.pop_front();
  return window;
}

Allocation& Device::occupy(size_t window, std::string name) {
  if (window >= windows_.size()) windows_.resize(window + 1);
  const bool has_spare = window < spares_.size() && spares_[window];
  windows_[window] = has_spare ? std::move(spares_[window]) : std::make_unique<Allocation>();
  Allocation& allocation = *windows_[window];
  allocation.address = far_address(window);
  allocation.region = {.name = std::move(name),
                       .address = allocation.address,
                       .allocation = &allocation,
                       .memory = &allocation.bytes};
  allocation.is_variable = allocation.is_freed = allocation.is_blank = false;
  allocation.last_store = {};
  return allocation;
}

void Device::view_whole(Allocation& allocation) {
  Region& region = allocation.region;
  region.address = allocation.address;
  region.element_bytes = 1;
  region.view = View({static_cast<int64_t>(allocation.bytes.size())}, {1});
  region.base_offset = 0;
  region.is_segmented = allocation.bytes.size() >> Region::kSegmentBits != 0;
}

uint64_t Device::allocate(uint64_t bytes, std::string name, Contents contents) {
  check_size(bytes, name);
  TrackedBytes fresh;
  contents == Contents::zeros ? fresh.reset_defined({}, bytes) : fresh.reset_undefined(bytes);
  Allocation& allocation = occupy(unused_window(), std::move(name));
  allocation.bytes = std::move(fresh);
  allocation.is_blank = contents == Contents::undefined;
  view_whole(allocation);
  return allocation.address;
}

uint64_t Device::allocate(std::unique_ptr<Storage> storage, std::string name) {
  check_size(storage->size(), name);
  Allocation& allocation = occupy(unused_window(), std::move(name));
  allocation.bytes.adopt(std::move(storage));
  view_whole(allocation);
  return allocation.address;
}

void Device::avoid_host_addresses() {
  windows_.resize(std::max(windows_.size(), size_t{1} << (kHostAddressBits - kFarWindowBits)));
}

Allocation& Device::place(uint64_t address, TrackedBytes bytes, std::string name) {
  Allocation* allocation = nullptr;
  if (is_host_address(address)) {
    // Freed memory that the host has been given again is forgotten.
    std::erase_if(mapped_, [&](const auto& entry) {
      return entry.second->is_freed && entry.first - address < bytes.size();
    });
    allocation = (mapped_[address] = std::make_unique<Allocation>()).get();
    allocation->address = address;
    allocation->region = {
        .name = std::move(name), .allocation = allocation, .memory = &allocation->bytes};
  } else if (window_of(address) < kAllocationWindows &&
             far_address(window_of(address)) == address) {
    allocation = &occupy(window_of(address), std::move(name));
  } else {
    throw InputError("no allocation can start at {:#x}", address);
  }
  allocation->bytes = std::move(bytes);
  view_whole(*allocation);
  return *allocation;
}

Allocation* Device::find_mapped(uint64_t address) const {
  const auto after = mapped_.upper_bound(address);
  if (after != mapped_.begin()) {
    Allocation& before = *std::prev(after)->second;
    if (address - before.address < before.bytes.size() + kMappedMargin) return &before;
  }
  return after != mapped_.end() && after->first - address <= kMappedMargin ? after->second.get()
                                                                           : nullptr;
}

void Device::set_freed(Allocation& allocation, bool is_freed) {
  allocation.is_freed = is_freed;
  view_whole(allocation);
  if (is_freed) allocation.region.view = {};
}

void Device::release(Allocation& allocation) {
  // The bytes of mapped memory are the host's, and their number says which addresses to blame on
  // it.
  if (!is_mapped(allocation.address)) allocation.bytes = {};
  lately_freed_.push_back(allocation.address);
  if (lately_freed_.size() <= kMaxLatelyFreed) return;
  const uint64_t oldest = lately_freed_.front();
  lately_freed_.pop_front();
  if (is_mapped(oldest)) {
    if (const auto found = mapped_.find(oldest); found != mapped_.end() && found->second->is_freed)
      mapped_.erase(found);
  } else if (window_of(oldest) < windows_.size() && windows_[window_of(oldest)]) {
    windows_[window_of(oldest)].reset();
    freed_windows_.push_back(window_of(oldest));
  }
}

void Device::free(uint64_t address) {
  Allocation* allocation = find(address);
  if (!allocation || allocation->address != address || allocation->is_variable ||
      allocation->is_freed || allocation->region.buffer)
    throw InputError("{:#x} cannot be freed: it is not the start of a live allocation", address);
  set_freed(*allocation, true);
  release(*allocation);
}

Device::Range Device::locate(uint64_t address, uint64_t count) const {
  Allocation* allocation = find(address);
  if (!allocation || allocation->is_freed || allocation->region.is_packed)
    throw InputError("{:#x} is in no allocation that the host can reach", address);
  const uint64_t offset = address - allocation->address;
  const uint64_t size = allocation->bytes.size();
  if (offset > size || count > size - offset) {
    throw InputError("{} bytes at byte {} do not fit in {}, which has {}", count,
                     static_cast<int64_t>(offset), allocation->region.name, size);
  }
  return {*allocation, offset};
}

void Device::set_view(uint64_t first, const View& view, int element_bytes) {
  if (element_bytes < 1 || element_bytes > 16 || !std::has_single_bit<uint32_t>(element_bytes))
    throw InputError("an element has 1, 2, 4, 8 or 16 bytes, not {}", element_bytes);
  if (first % element_bytes != 0)
    throw InputError("{:#x} is not aligned for elements of {} bytes", first, element_bytes);
  if (!view.is_nested()) throw InputError("the strides of a view overlap or interleave");
  const auto [allocation, offset] =
      locate(first, std::min(view.span(), kMaxFarBytes + 1) * element_bytes);
  Region& region = allocation.region;
  if (allocation.is_variable) throw InputError("{} is a variable, and takes no view", region.name);
  region.address = first;
  region.element_bytes = element_bytes;
  region.view = view;
  region.base_offset = static_cast<int64_t>(offset);
}

void Device::clear_view(uint64_t address) {
  Allocation& allocation = locate(address, 0).allocation;
  if (!allocation.is_variable) view_whole(allocation);
}

void Device::copy_from_host(uint64_t to, std::span<const uint8_t> from) {
  const auto [allocation, offset] = locate(to, from.size());
  allocation.is_blank = false;
  allocation.bytes.materialize(offset, from.size());
  std::ranges::copy(from, allocation.bytes.data() + offset);
  allocation.bytes.define(offset, from.size());
}

std::optional<Defect> Device::copy_to_host(std::span<uint8_t> to, uint64_t from) {
  const auto [allocation, offset] = locate(from, to.size());
  TrackedBytes& bytes = allocation.bytes;
  bytes.materialize(offset, to.size());
  std::copy_n(bytes.data() + offset, to.size(), to.begin());
  if (bytes.is_defined(offset, to.size())) return std::nullopt;
  uint64_t first = offset;
  while (bytes.undefined_bits(first) == 0) ++first;
  const std::string place = fmt::format("byte {} of {}", first, allocation.region.name);
  const std::optional<Origin> origin = bytes.origin(first);
  if (!origin) {
    return Defect{kinds::kUnwrittenOutput, place + " is copied to the host, and was never written",
                  allocation.last_store};
  }
  Defect defect = origins_.explain(*origin);
  defect.summary += " is copied to the host from " + place;
  return defect;
}

void Device::copy(uint64_t to, uint64_t from, uint64_t count) {
  const Range source = locate(from, count);
  const Range target = locate(to, count);
  if (to < from + count && from < to + count)
    throw InputError("the two ranges of a copy overlap in {}", target.allocation.region.name);
  target.allocation.is_blank = false;
  target.allocation.bytes.copy_from(source.allocation.bytes, source.offset, target.offset, count);
}

// Waiting until the archive has doubled spreads the cost of visiting every allocation.
void Device::prune_origins() {
  if (origins_.launches() < std::max(kMinLaunchesToPrune, 2 * origins_after_pruning_)) return;
  std::set<uint32_t> cited;
  for (const std::unique_ptr<Allocation>& allocation : windows_) {
    if (!allocation) continue;
    const std::set<uint32_t>& own = allocation->bytes.launches_cited();
    cited.insert(own.begin(), own.end());
  }
  for (const auto& [address, allocation] : mapped_) {
    const std::set<uint32_t>& own = allocation->bytes.launches_cited();
    cited.insert(own.begin(), own.end());
  }
  origins_.keep_only(cited);
  origins_after_pruning_ = origins_.launches();
}

}  // namespace kerncheck::ptx
