#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ptx/decode/address_space.hpp"
#include "ptx/decode/decoded_kernel.hpp"
#include "ptx/device/allocation.hpp"

namespace kerncheck::ptx {

/// The memory of one simulated GPU: its allocations and its modules' variables, with which of their
/// bits are undefined and why. All of it lasts from one launch to the next. An address finds its
/// allocation in constant time; address_space.hpp shows how.
///
/// Sizes, addresses and views that a driver would refuse throw InputError.
class Device {
 public:
  /// What a new allocation holds.
  enum class Contents : uint8_t { undefined, zeros };

  /// Where the variables of one module lie on this device.
  struct ModuleInstance {
    std::map<uint32_t, Allocation*> variables;  ///< By Variable::id.
    std::vector<Allocation*> constants;         ///< Those that have a near address.
  };

  /// Both return the address of the first byte. Findings call the allocation `name`.
  uint64_t allocate(uint64_t bytes, std::string name, Contents contents = Contents::undefined);
  uint64_t allocate(std::unique_ptr<Storage> storage, std::string name);
  /// Keeps later allocations away from every address that the host can have.
  void avoid_host_addresses();
  /// Adds an allocation at an address of the caller's choice: memory of the host's that kernels may
  /// reach, or an allocation of a saved launch.
  Allocation& place(uint64_t address, TrackedBytes bytes, std::string name);
  /// The address is not used again until every other window has been.
  void free(uint64_t address);
  /// The two steps of `free`, for a kernel's own call of it, which a rerun takes back.
  static void set_freed(Allocation& allocation, bool is_freed);
  void release(Allocation& allocation);

  /// Narrows what kernels may access, in the allocation that holds `first`, to the elements of
  /// `view` from there on. Host copies still reach the whole allocation.
  void set_view(uint64_t first, const View& view, int element_bytes);
  /// Lets kernels access the whole allocation again.
  void clear_view(uint64_t address);

  /// The bytes become defined.
  void copy_from_host(uint64_t to, std::span<const uint8_t> from);
  /// Copies every byte, and returns the finding for the first one that is undefined, if any is. The
  /// caller decides whether that matters: a structure's padding, for one, does not.
  std::optional<Defect> copy_to_host(std::span<uint8_t> to, uint64_t from);
  /// Undefined bits and their origins are copied too.
  void copy(uint64_t to, uint64_t from, uint64_t count);

  /// The address by which the host reaches a `__device__` or `__constant__` variable.
  uint64_t variable_address(const Module& module, const std::string& name);
  /// Gives each module variable that `kernel` names its memory and first value, unless it has them.
  const ModuleInstance& place_variables(const DecodedKernel& kernel);

  /// Drops everything, and then sets up one case of a target file: fresh variables for `kernel`,
  /// and an allocation for each of `launch.buffers`. Addresses depend on those two alone, so a case
  /// runs the same whatever ran before. `launch` must last as long as these allocations are used.
  void load_case(const DecodedKernel& kernel, const Launch& launch);
  /// Sets the latest case up for another launch: its buffers are filled anew, and its variables
  /// keep their values, but for those named in `resets`. Returns the names of those that now differ
  /// from their first values.
  std::vector<std::string> reload_case(const DecodedKernel& kernel, const Launch& launch,
                                       const std::vector<std::string>& resets);
  /// The allocation of each buffer of the latest `load_case`.
  [[nodiscard]] const std::vector<Allocation*>& case_buffers() const { return case_buffers_; }

  /// The allocation whose window holds `address`, even if the address is out of its bounds. It may
  /// have been freed lately.
  [[nodiscard]] Allocation* find(uint64_t address) const {
    if (is_mapped(address)) return find_mapped(address);
    const size_t window = window_of(address);
    return is_far(address) && window < windows_.size() ? windows_[window].get() : nullptr;
  }

  /// Whether `address` is among those that `find` must search for, where a window has several
  /// owners.
  [[nodiscard]] bool is_mapped(uint64_t address) const {
    return is_host_address(address) && !mapped_.empty();
  }
  /// Memory of the host's that kernels may reach, by address.
  [[nodiscard]] const auto& mapped() const { return mapped_; }

  /// The number of a new launch, for Origin::launch.
  uint32_t next_launch() { return ++launches_; }
  [[nodiscard]] OriginArchive& origins() { return origins_; }
  [[nodiscard]] const OriginArchive& origins() const { return origins_; }
  /// Now and then, drops the archive's records of launches that no live allocation cites.
  void prune_origins();

 private:
  /// Bytes within one allocation.
  struct Range {
    Allocation& allocation;
    uint64_t offset;
  };

  [[nodiscard, gnu::noinline]] Allocation* find_mapped(uint64_t address) const;
  size_t unused_window();
  Allocation& occupy(size_t window, std::string name);
  static void view_whole(Allocation& allocation);
  [[nodiscard]] Range locate(uint64_t address, uint64_t count) const;
  const ModuleInstance& place_variables(const DecodedKernel& kernel, bool in_symbol_order);
  void place_buffer(size_t window, const Buffer& buffer);
  void place_giant_buffer(size_t window, const Buffer& buffer);
  static void set_first_value(const DecodedKernel& kernel, const ModuleInstance& module,
                              const Symbol& symbol, TrackedBytes& bytes);

  std::vector<std::unique_ptr<Allocation>> windows_;  // Null where nothing lives.
  std::map<uint64_t, std::unique_ptr<Allocation>> mapped_;
  std::deque<uint64_t> lately_freed_;                // The oldest first.
  std::deque<size_t> freed_windows_;                 // The oldest first.
  std::vector<std::unique_ptr<Allocation>> spares_;  // From the last case, to use their memory.
  std::map<uint64_t, ModuleInstance> modules_;       // By Module::id.
  std::vector<Allocation*> case_buffers_;
  OriginArchive origins_;
  size_t origins_after_pruning_ = 0;
  uint32_t launches_ = 0;
};

}  // namespace kerncheck::ptx
