#pragma once

#include <optional>
#include <vector>

#include "ptx/checkers/footprint.hpp"
#include "runtime/gpu/streams.hpp"

namespace kerncheck::runtime {

struct Doer;

/// Catches the host's own loads and stores of pinned or managed memory that work on a stream may
/// still be using. Between calls of CUDA, such pages are protected. A page counts only if the work
/// covers all that the allocation has of it, so every fault there is a race.
class HostGuard {
 public:
  /// Whole pages that one piece of work loads, or stores to.
  struct Pages {
    uint64_t first, end;
    bool are_stored;
    uint32_t stream;
    uint64_t tick;
    uint64_t allocation;
    std::shared_ptr<const Doer> doer;
  };

  void add(const ptx::Allocation& allocation, const ptx::Footprint& footprint, const Stream& stream,
           const std::shared_ptr<const Doer>& doer);
  /// The host may have learnt in a way of its own, such as a flag, that the work has ended.
  void forget_all();
  /// Lifts all protection.
  void disarm();
  /// Protects the pages of the work that the host has not waited for.
  void arm(const StreamClock& host);
  /// Forgets and returns the work that explains a fault at this address.
  std::optional<Pages> take(uint64_t address);
  void forget(uint64_t allocation);

 private:
  std::vector<Pages> pages_;
  bool is_armed_ = false;
};

}  // namespace kerncheck::runtime
