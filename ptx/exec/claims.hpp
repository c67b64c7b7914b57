#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "ptx/device/undo_log.hpp"
#include "ptx/exec/observer.hpp"

namespace kerncheck::ptx {

/// Thrown where a launch that runs on several cores meets something that only one core can decide.
struct NeedsOneCore {};

/// Keeps apart the cores that run one launch. A core claims bytes before it accesses them, and the
/// claim fails if another core has stored to them, or has loaded what this one is about to store
/// to. So while every claim holds, no block sees another core's stores, and their order cannot
/// matter.
class Claims {
 public:
  /// The claims of one core.
  class Core {
   public:
    explicit Core(Claims& all) : all_(all), own_(all.regions_.size()) {}

    /// Throws NeedsOneCore if the claim fails. Before a store, it has the undo log save the bytes.
    void claim(const Access& access);

   private:
    /// A bit for each of 64 bytes.
    struct Line {
      uint64_t loaded, stored;
    };
    /// What this core has claimed of one region.
    struct Own {
      ZeroedArray<Line> lines;
      PageSet saved;
    };

    Claims& all_;
    std::vector<Own> own_;  // By region.
  };

  explicit Claims(size_t regions) : regions_(regions) {}

  /// Regions are read-only but for those given here, and loads from them need no claim.
  void allow_stores(const Region& region, UndoLog::Snapshot* snapshot);

 private:
  /// A bit for each of 64 bytes. Every core changes them, with atomic operations.
  struct Line {
    uint64_t loaded, loaded_by_several, stored;
  };
  /// What all cores have claimed of one region.
  struct Shared {
    ZeroedArray<Line> lines;
    UndoLog::Snapshot* snapshot = nullptr;
  };

  std::vector<Shared> regions_;
  std::mutex saving_;
};

}  // namespace kerncheck::ptx
