#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ptx/device/device.hpp"
#include "ptx/device/undo_log.hpp"
#include "ptx/exec/claims.hpp"

namespace kerncheck::ptx {

/// Memory as one launch sees it: the kernel's own variables and parameters, and the Device's
/// allocations. It numbers the regions that the launch uses, so that checkers can keep their state
/// in arrays. An allocation gets its number when first accessed, and an idle one costs nothing.
class LaunchMemory {
 public:
  void begin(Device& device, const DecodedKernel& kernel, const Launch& launch);
  /// Sees the same memory as `leader`, for another core that runs some blocks of the same launch.
  void follow(const LaunchMemory& leader);
  /// Starts a run of the launch. With `can_roll_back`, what it overwrites is kept in an undo log.
  /// With `claims`, other cores are running too, and the run may do only what Claims allows.
  void start_run(bool can_roll_back, Claims* claims = nullptr);
  /// Puts the device's memory back as it was at `begin`. Regions keep their numbers.
  void roll_back();
  /// See UndoLog::contents_before. It holds until `commit`.
  TrackedBytes contents_before(Allocation& allocation) {
    return undo_log_.contents_before(allocation);
  }
  /// Lets other cores store to the allocations that the latest run stored to, under this undo log.
  [[nodiscard]] std::unique_ptr<Claims> share();
  /// Takes note of the stores that another core has made.
  void add_stores_of(const LaunchMemory& other);
  /// Tells each allocation which line last stored to it, and drops the undo log.
  void commit(const DecodedKernel& kernel);

  /// The region whose window holds `address`, or null.
  [[nodiscard]] Region* region_at(uint64_t address) {
    const size_t window = window_of(address);
    if (!is_far(address)) return window < near_.size() ? near_[window] : nullptr;
    const Allocation* allocation = device_->find(address);
    if (allocation && has_number(allocation->region) && is_far(allocation->region.address))
      return regions_[allocation->region.index];
    return find_far(address);
  }
  /// By Region::index: the kernel's symbols in order, a case's buffers, and then the other
  /// allocations that have been accessed so far.
  [[nodiscard]] const std::vector<Region*>& regions() const { return regions_; }
  [[nodiscard]] bool has_stored_to(const Region& region) const {
    return uses_[region.index].last_store != kNoPc;
  }
  /// A kernel's own `malloc` and `free`. The second returns false for a pointer that it cannot
  /// free.
  uint64_t allocate(uint64_t bytes);
  bool free(uint64_t address);
  [[nodiscard]] const uint8_t* parameters() const { return parameters_.data(); }
  [[nodiscard]] Device& device() const { return *device_; }

  /// Where the `count` bytes from `address` are stored, or -1 unless they lie in one run of the
  /// region's elements.
  int64_t offset_in_one_run(const Region& region, uint64_t address, uint64_t count) {
    const Use& use = uses_[region.index];
    const bool is_near = address - use.run_address < use.run_bytes || find_run(region, address);
    const uint64_t skip = address - use.run_address;
    return is_near && skip + count <= use.run_bytes ? use.run_offset + static_cast<int64_t>(skip)
                                                    : -1;
  }

  /// Must be called before each access to an allocation: lazy storage computes the bytes, and
  /// before a store the undo log saves them.
  void prepare(const Access& access) {
    if (access.kind != Access::Kind::load || access.region->memory->is_lazy() || claims_)
      prepare_bytes(access);
  }

  /// Returns `origin` as memory must hold it, for a value that the store at `pc` puts in `region`.
  Origin stamp(Origin origin, const Region& region, uint32_t pc);
  [[nodiscard]] bool is_from_earlier_launch(Origin origin) const {
    return origin.launch != 0 && origin.launch != launch_number_;
  }
  /// The origins from this launch that have been stored in allocations, in order, each once.
  const std::vector<Origin>& stored_origins();

 private:
  /// What the launch has done with one region.
  struct Use {
    uint32_t last_store = kNoPc;
    UndoLog::Snapshot* snapshot = nullptr;
    // The run of elements that was accessed last.
    uint64_t run_address = 0, run_bytes = 0;
    int64_t run_offset = 0;
  };

  [[nodiscard]] bool has_number(const Region& region) const {
    return region.index < regions_.size() && regions_[region.index] == &region;
  }
  void add(Region& region);
  void add_own_variable(const Symbol& symbol, Region& region, int64_t bytes);
  [[gnu::noinline]] Region* find_far(uint64_t address);
  [[gnu::noinline]] bool find_run(const Region& region, uint64_t address);
  [[gnu::noinline]] void prepare_bytes(const Access& access);
  UndoLog::Snapshot* open_for_stores(Allocation& allocation);

  Device* device_ = nullptr;
  uint32_t launch_number_ = 0;
  std::vector<Region> own_;  // By symbol. Those of module variables are unused.
  TrackedBytes parameters_;
  std::vector<Region*> regions_;
  std::vector<Region*> near_;  // By window.
  std::vector<Use> uses_;      // By region.
  std::optional<Claims::Core> claims_;
  bool can_roll_back_ = false;
  UndoLog undo_log_;
  std::vector<Allocation*> freed_;
  std::vector<Origin> stored_origins_;
  size_t distinct_origins_ = 0;  // How many there were when repeats were last removed.
};

}  // namespace kerncheck::ptx
