#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Tells which of a warp's loads from shared memory may still be under way when it arrives at an
/// mbarrier. The hardware waits for a load only where its value is used, or at a fence or a block
/// barrier. Other threads' stores queue up behind the load, but a bulk copy takes another way into
/// shared memory, and can overtake it.
///
/// So a pipeline that uses a slot's values and then releases the slot needs no proxy fence before
/// the refill, as in CUTLASS. One that releases the slot first does.
class LoadsInFlight {
 public:
  explicit LoadsInFlight(const DecodedKernel& kernel);

  void start(const Block& block);
  void add(const Access& load) {
    if (has_bulk_loads_) remember(load);
  }
  /// The time of the warp's first load that is in flight at `arrival`, if there is one. Loads land
  /// in order, so all that follow it are in flight too.
  std::optional<uint32_t> earliest_in_flight(const Warp& warp, const Instruction& arrival);

 private:
  /// One run of a load instruction.
  struct Load {
    uint32_t pc, time;
  };

  [[gnu::noinline]] void remember(const Access& load);
  bool may_land_before(uint32_t load, uint32_t arrival);

  const DecodedKernel& kernel_;
  bool has_bulk_loads_;
  std::vector<std::vector<std::vector<Load>>> recent_;  // By block slot and warp, the oldest first.
  std::map<std::pair<uint32_t, uint32_t>, bool> lands_;
};

}  // namespace kerncheck::ptx
