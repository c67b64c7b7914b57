#pragma once

#include <vector>

#include "ptx/checkers/race/vector_clock.hpp"
#include "ptx/device/zeroed_array.hpp"

namespace kerncheck::ptx {

/// The shadow of the cells that one thread *owns*, since no other has accessed them. A thread
/// cannot race with itself, so its plain accesses to such a cell need no check. A warp's access is
/// listed once, and each cell holds a handle for its latest store, and one for its latest load
/// since:
///
///   | position in the list, from 1 | lane |
///   |              27              |  5   |   bits
class OwnedCells {
 public:
  /// In `stores`: the cell's history is in the full tables of ShadowMemory.
  static constexpr uint32_t kDisowned = ~uint32_t{0};

  void reset() {
    stores.reset(0);
    loads.reset(0);
    accesses_.clear();
  }

  /// Records a plain access by a warp's threads, for the lanes whose cells are untouched or their
  /// own, and returns the other lanes. `stores` must be open, and for a load `loads` too.
  Mask record(const Access& access, Mask lanes, int shift, uint32_t time);

  [[nodiscard]] AccessRecord record_of(uint32_t handle) const {
    const Listed& by = listed(handle);
    const uint32_t lane = handle % kWarpSize;
    return {{by.time, by.block, by.warp, kLaneBits[lane]}, by.pc, by.warp * kWarpSize + lane};
  }

  ZeroedArray<uint32_t> stores, loads;

 private:
  /// One access by one warp.
  struct Listed {
    uint32_t time, block;
    uint32_t pc : 21, warp : 5;
  };

  [[nodiscard]] const Listed& listed(uint32_t handle) const {
    return accesses_[handle / kWarpSize - 1];
  }

  std::vector<Listed> accesses_;
};

}  // namespace kerncheck::ptx
