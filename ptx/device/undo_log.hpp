#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ptx/device/allocation.hpp"

namespace kerncheck::ptx {

/// Keeps what a launch overwrites, so that the race detector can run the launch again from the same
/// memory. A page is saved, with its definedness and origins, before the first store to it. Of an
/// allocation that was blank only the page's number is kept, so a fresh output costs next to
/// nothing.
class UndoLog {
 public:
  /// What one allocation held when the launch began.
  class Snapshot {
   public:
    explicit Snapshot(Allocation& allocation);

    /// Must be called before a store to these bytes, which may cover two pages at most.
    void save(uint64_t offset, uint64_t count) {
      if (pages_.insert(offset)) save_newest_page();
      if (pages_.insert(offset + count - 1)) save_newest_page();
    }
    void restore();
    /// Does the same to a copy of the allocation's bytes.
    void restore_into(TrackedBytes& bytes);

   private:
    void save_newest_page();

    Allocation& allocation_;
    bool was_blank_;
    PageSet pages_;
    std::vector<TrackedBytes> contents_;  // One for each of `pages_`.
  };

  /// Must be called before the launch first stores to `allocation`.
  Snapshot& snapshot_of(Allocation& allocation) {
    return snapshots_.try_emplace(&allocation, allocation).first->second;
  }
  /// A copy of what the allocation held when the launch began.
  TrackedBytes contents_before(Allocation& allocation);
  /// Puts back all that was saved, and empties the log.
  void roll_back();
  void clear() { snapshots_.clear(); }

 private:
  std::unordered_map<const Allocation*, Snapshot> snapshots_;
};

}  // namespace kerncheck::ptx
