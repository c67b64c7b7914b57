#include "ptx/exec/launch_memory.hpp"

#include <algorithm>
#include <cstring>

#include "core/util/error.hpp"

namespace kerncheck::ptx {

void LaunchMemory::add(Region& region) {
  if (has_number(region)) return;
  region.index = static_cast<uint32_t>(regions_.size());
  regions_.push_back(&region);
  uses_.emplace_back();
  if (is_far(region.address)) return;
  const size_t window = window_of(region.address);
  if (window >= near_.size()) near_.resize(window + 1);
  near_[window] = &region;
}

void LaunchMemory::add_own_variable(const Symbol& symbol, Region& region, int64_t bytes) {
  region.name = symbol.name;
  region.space = symbol.space;
  region.address = symbol.address;
  region.view = View({bytes}, {1});
  region.base_offset = symbol.base_offset;
  region.read_only = symbol.read_only;
  region.is_dynamic = symbol.is_dynamic;
  region.memory = symbol.space == Space::param ? &parameters_ : nullptr;
  add(region);
}

void LaunchMemory::begin(Device& device, const DecodedKernel& kernel, const Launch& launch) {
  const std::vector<Allocation*>& buffers = device.case_buffers();
  if (!launch.buffers.empty() &&
      (buffers.empty() || buffers[0]->region.buffer != launch.buffers.data()))
    throw InputError("the launch has buffers, and Device::load_case has not placed them");
  if (launch.parameters.size() < kernel.parameter_bytes) {
    throw InputError("the kernel takes {} bytes of parameters, and the launch gives {}",
                     kernel.parameter_bytes, launch.parameters.size());
  }
  device_ = &device;
  launch_number_ = device.next_launch();
  undo_log_.clear();
  regions_.clear();
  near_.clear();
  uses_.clear();
  const Device::ModuleInstance& module = device.place_variables(kernel);
  own_.resize(kernel.symbols.size());
  for (size_t i = 0; i < own_.size(); ++i) {
    const Symbol& symbol = kernel.symbols[i];
    if (symbol.is_in_module()) {
      add(module.variables.at(symbol.variable_id)->region);
    } else {
      add_own_variable(symbol, own_[i], symbol.is_dynamic ? launch.dynamic_shared : symbol.bytes);
    }
  }
  for (size_t i = 0; i < launch.buffers.size(); ++i) add(buffers[i]->region);
  // The kernel may be handed a pointer to a constant that only another kernel names.
  for (Allocation* constant : module.constants) add(constant->region);

  parameters_.reset_defined(launch.parameters, launch.parameters.size());
  for (const auto& [offset, buffer] : launch.pointers)
    std::memcpy(parameters_.data() + offset, &buffers[buffer]->region.address, sizeof(uint64_t));
}

void LaunchMemory::follow(const LaunchMemory& leader) {
  device_ = leader.device_;
  launch_number_ = leader.launch_number_;
  regions_ = leader.regions_;
  near_ = leader.near_;
  own_.clear();
}

void LaunchMemory::start_run(bool can_roll_back, Claims* claims) {
  can_roll_back_ = can_roll_back;
  uses_.assign(regions_.size(), {});
  stored_origins_.clear();
  distinct_origins_ = 0;
  claims_.reset();
  if (claims) claims_.emplace(*claims);
}

void LaunchMemory::roll_back() {
  undo_log_.roll_back();
  for (Allocation* allocation : std::exchange(freed_, {})) Device::set_freed(*allocation, false);
}

uint64_t LaunchMemory::allocate(uint64_t bytes) {
  constexpr uint64_t kMaxHeapBytes = uint64_t{1} << 30;
  return bytes > kMaxHeapBytes ? 0 : device_->allocate(bytes, "a block from malloc");
}

bool LaunchMemory::free(uint64_t address) {
  Region* region = region_at(address);
  if (!region || region->allocation_address() != address || region->allocation->is_freed ||
      region->allocation->is_variable)
    return false;
  Device::set_freed(*freed_.emplace_back(region->allocation), true);
  uses_[region->index].run_bytes = 0;
  return true;
}

std::unique_ptr<Claims> LaunchMemory::share() {
  auto claims = std::make_unique<Claims>(regions_.size());
  can_roll_back_ = true;
  for (const Region* region : regions_) {
    if (uses_[region->index].last_store != kNoPc)
      claims->allow_stores(*region, open_for_stores(*region->allocation));
  }
  return claims;
}

void LaunchMemory::add_stores_of(const LaunchMemory& other) {
  for (size_t i = 0; i < uses_.size(); ++i) {
    if (uses_[i].last_store == kNoPc) uses_[i].last_store = other.uses_[i].last_store;
  }
}

Region* LaunchMemory::find_far(uint64_t address) {
  if (claims_) throw NeedsOneCore{};
  if (Allocation* allocation = device_->find(address)) {
    if (!is_far(allocation->region.address)) return nullptr;
    add(allocation->region);
    return &allocation->region;
  }
  const size_t symbol = window_of(address) - kAllocationWindows;
  return symbol < own_.size() && is_far(own_[symbol].address) ? &own_[symbol] : nullptr;
}

bool LaunchMemory::find_run(const Region& region, uint64_t address) {
  if (address - region.address >= region.span_bytes()) return false;
  const auto run =
      region.view.run_at(static_cast<int64_t>(address - region.address) / region.element_bytes);
  if (!run) return false;
  Use& use = uses_[region.index];
  use.run_address = region.address + run->offset * region.element_bytes;
  use.run_bytes = run->length * region.element_bytes;
  use.run_offset = region.storage_offset(*run);
  return true;
}

// Returns the snapshot in which overwritten pages must be saved, if there is one.
UndoLog::Snapshot* LaunchMemory::open_for_stores(Allocation& allocation) {
  UndoLog::Snapshot* snapshot = can_roll_back_ ? &undo_log_.snapshot_of(allocation) : nullptr;
  allocation.is_blank = false;
  return snapshot;
}

void LaunchMemory::prepare_bytes(const Access& access) {
  const Region& region = *access.region;
  TrackedBytes& memory = *region.memory;
  Use& use = uses_[region.index];
  const bool stores = access.kind != Access::Kind::load;
  if (stores && !claims_ && use.last_store == kNoPc)
    use.snapshot = open_for_stores(*region.allocation);
  if (stores) use.last_store = access.instruction.pc;
  if (claims_) return claims_->claim(access);
  UndoLog::Snapshot* snapshot = stores ? use.snapshot : nullptr;
  if (!snapshot && !memory.is_lazy()) return;
  access.for_each_range([&](uint64_t offset, uint64_t count) {
    memory.materialize(offset, count);
    if (snapshot) snapshot->save(offset, count);
  });
}

void LaunchMemory::commit(const DecodedKernel& kernel) {
  undo_log_.clear();
  for (const Region* region : regions_) {
    const uint32_t pc = uses_[region->index].last_store;
    if (pc == kNoPc || region->buffer) continue;
    region->allocation->last_store = kernel.sites[pc];
  }
  for (Allocation* allocation : std::exchange(freed_, {})) device_->release(*allocation);
}

Origin LaunchMemory::stamp(Origin origin, const Region& region, uint32_t pc) {
  if (claims_ && region.allocation) throw NeedsOneCore{};
  if (is_from_earlier_launch(origin)) return origin;
  if (origin.launch == 0 && origin.cause == Origin::Cause::unset) origin.subject = pc;
  origin.launch = launch_number_;
  if (!region.allocation || (!stored_origins_.empty() && stored_origins_.back() == origin))
    return origin;
  stored_origins_.push_back(origin);
  // Removing repeats each time that the list doubles keeps it near the number of distinct origins.
  if (stored_origins_.size() > 2 * distinct_origins_ + 1024) stored_origins();
  return origin;
}

const std::vector<Origin>& LaunchMemory::stored_origins() {
  std::ranges::sort(stored_origins_);
  stored_origins_.erase(std::ranges::unique(stored_origins_).begin(), stored_origins_.end());
  distinct_origins_ = stored_origins_.size();
  return stored_origins_;
}

}  // namespace kerncheck::ptx
