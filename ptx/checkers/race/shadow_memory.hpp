#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "ptx/checkers/race/owned_cells.hpp"
#include "ptx/device/zeroed_array.hpp"

namespace kerncheck::ptx {

/// What the race detector remembers of the accesses to one region. The region's bytes are cut into
/// cells, and four tables have an entry for each cell:
///
///   bytes             | 0 1 2 3      | 4 5 6 7      | ...     here shift() is 2
///   stores[kPlain]    | AccessRecord | AccessRecord | ...     the latest plain store
///   stores[kStrong]   | AccessRecord | AccessRecord | ...     the latest strong store or atomic
///   loads[kPlain]     | Epoch        | Epoch        | ...     the plain loads since a plain store
///   loads[kStrong]    | Epoch        | Epoch        | ...     the strong loads since a plain store
///
/// A table takes no memory until the first access of its kind, so an output that nothing reads has
/// one table.
///
/// Cells start 16 bytes wide, and are all split when an access starts or ends inside one. Each part
/// inherits the entry of the whole. So a cell is always accessed entirely or not at all, no entry
/// needs a byte mask, and a kernel that moves only floats pays for one cell in four bytes.
///
/// In global memory, most cells are only ever accessed by one thread. For those, OwnedCells stands
/// in for the four tables, in a sixth of the space.
class ShadowMemory {
 public:
  /// A strong access is atomic, volatile or relaxed. Two strong accesses do not race with each
  /// other, so they are kept apart from plain ones.
  enum Strength : uint8_t { kPlain, kStrong };

  static constexpr int kWidestShift = 4;

  /// Forgets every access, for a region of `bytes`.
  void reset(uint64_t bytes) {
    bytes_ = bytes;
    shift_ = kWidestShift;
    for (auto& cells : stores) cells.reset(0);
    for (auto& cells : loads) cells.reset(0);
    product_loads.clear();
    owned.reset();
    if (is_sparse()) used_pages_.reset(bytes);
  }

  /// A cell has `1 << shift()` bytes.
  [[nodiscard]] int shift() const { return shift_; }

  /// Whether the region is so large that a split must visit only the pages in use, or else commit
  /// memory for all the others. Each access must then be announced to `note_use`.
  [[nodiscard]] bool is_sparse() const { return bytes_ > kMaxDenseBytes; }
  void note_use(uint64_t offset, uint64_t count) {
    used_pages_.insert(offset);
    used_pages_.insert(offset + count - 1);
  }

  /// Splits the cells until each of `offsets`, which are or-ed together, starts one.
  void refine(uint32_t offsets) {
    if ((offsets & ((1U << shift_) - 1)) != 0) split_cells(std::countr_zero(offsets));
  }
  [[gnu::noinline]] void split_cells(int shift) {
    for (auto& cells : stores) split(cells, shift);
    for (auto& cells : loads) split(cells, shift);
    for (auto& cells : product_loads) split(cells, shift);
    split(owned.stores, shift);
    split(owned.loads, shift);
    shift_ = shift;
  }

  /// Gives one of the tables below its entries, unless it has them.
  template <class Cell>
  void open(ZeroedArray<Cell>& cells) const {
    if (cells.empty()) cells.reset(((bytes_ >> kWidestShift) + 1) << (kWidestShift - shift_));
  }

  /// Moves a cell's entries from `owned` to the four tables, for good.
  void disown(uint64_t cell) {
    if (owned.stores.empty() || owned.stores[cell] == OwnedCells::kDisowned) return;
    if (const uint32_t store = std::exchange(owned.stores[cell], OwnedCells::kDisowned);
        store != 0) {
      open(stores[kPlain]);
      stores[kPlain][cell] = owned.record_of(store);
    }
    if (!owned.loads.empty() && owned.loads[cell] != 0) {
      open(loads[kPlain]);
      loads[kPlain][cell] = owned.record_of(owned.loads[cell]).epoch;
    }
  }

  /// The latest store to a cell, of any strength.
  [[nodiscard]] AccessRecord last_store(uint64_t cell) const {
    if (!owned.stores.empty() && owned.stores[cell] != OwnedCells::kDisowned)
      return owned.stores[cell] == 0 ? AccessRecord{} : owned.record_of(owned.stores[cell]);
    AccessRecord last;
    for (const auto& cells : stores) {
      if (!cells.empty() && cells[cell].epoch.time > last.epoch.time) last = cells[cell];
    }
    return last;
  }

  OwnedCells owned;
  std::array<ZeroedArray<AccessRecord>, 2> stores;
  /// One Epoch covers all of a cell's loads, and so may also cover loads that never happened.
  std::array<ZeroedArray<Epoch>, 2> loads;
  /// By warpgroup: when its `wgmma` products last read each cell. Several warpgroups read one tile
  /// and free it apart, which one Epoch could not tell from a race.
  std::vector<ZeroedArray<uint32_t>> product_loads;

 private:
  static constexpr uint64_t kMaxDenseBytes = uint64_t{1} << 24;

  template <class Cell>
  void split(ZeroedArray<Cell>& cells, int shift) const {
    if (cells.empty()) return;
    const int by = shift_ - shift;
    ZeroedArray<Cell> finer;
    finer.reset(cells.size() << by);
    const auto inherit = [&](uint64_t first, uint64_t count) {
      const uint64_t end = std::min<uint64_t>(first + count, finer.size());
      for (uint64_t cell = first; cell < end; ++cell) finer[cell] = cells[cell >> by];
    };
    if (is_sparse()) {
      for (const uint64_t page : used_pages_.pages())
        inherit(page >> shift, PageSet::kPageBytes >> shift);
    } else {
      inherit(0, finer.size());
    }
    cells = std::move(finer);
  }

  uint64_t bytes_ = 0;
  int shift_ = kWidestShift;
  PageSet used_pages_;
};

}  // namespace kerncheck::ptx
