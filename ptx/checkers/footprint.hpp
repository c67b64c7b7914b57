#pragma once

#include <array>
#include <map>
#include <vector>

#include "ptx/device/zeroed_array.hpp"
#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Some bytes of one allocation, as offsets from the first up to the end. They are in order, and
/// apart.
using ByteRanges = std::vector<std::pair<uint64_t, uint64_t>>;

/// Puts any ranges in that form.
void normalize(ByteRanges& ranges);
/// The first byte that both have.
std::optional<uint64_t> first_common_byte(const ByteRanges& a, const ByteRanges& b);

/// Exactly which bytes of one allocation a launch, or a copy, has accessed.
struct Footprint {
  /// Two strong accesses, such as atomics, do not race.
  enum Use : uint8_t { kLoaded, kStored, kLoadedStrongly, kStoredStrongly, kUses };

  std::array<ByteRanges, kUses> bytes;
  std::array<uint32_t, kUses> pcs{};  ///< For a launch: one instruction that made each use.

  static bool stores(size_t use) { return use == kStored || use == kStoredStrongly; }
  static const char* verb(size_t use) { return stores(use) ? "stores to" : "loads"; }
  [[nodiscard]] bool has_stores() const {
    return !bytes[kStored].empty() || !bytes[kStoredStrongly].empty();
  }
};

/// Two uses that would race if nothing ordered them, with the first byte that they share.
struct Conflict {
  size_t earlier, later;
  uint64_t byte;
};
std::vector<Conflict> conflicts_between(const Footprint& earlier, const Footprint& later);

/// By the address of each allocation.
using Footprints = std::map<uint64_t, Footprint>;

/// An observer that judges nothing, and records the footprints of the latest run.
class FootprintRecorder : public Observer {
 public:
  /// Which accesses it records. See Access::is_early.
  enum class Part : uint8_t { all, early };

  explicit FootprintRecorder(Part part = Part::all) : part_(part) {}

  void on_launch(const LaunchContext& /*context*/) override { regions_.clear(); }
  void on_access(const Access& access) override;

  /// Adds what it has recorded, and forgets it.
  void move_into(Footprints& footprints);

 private:
  /// A bit for each byte of an allocation, with the pages that have any set.
  struct ByteSet {
    ZeroedArray<uint64_t> words;
    PageSet pages;
    uint32_t pc = 0;
  };
  /// What has been done with one region.
  struct Recorded {
    uint64_t address = 0;
    std::array<ByteSet, Footprint::kUses> uses;
  };

  Part part_;
  std::vector<Recorded> regions_;
};

}  // namespace kerncheck::ptx
