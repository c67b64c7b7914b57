#pragma once

#include <string>

#include "ptx/checkers/race/shadow_memory.hpp"
#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Two accesses to the same bytes with no order between them, at least one of which is a store.
struct Race {
  /// What `other` is. An `unproxied` one is a bulk copy's load that lacks only a proxy fence.
  /// A `refill` is a load that a bulk copy may overtake for lack of one. An `unfenced_map` is a
  /// bulk copy's load of a tensor map that lacks its own two fences.
  enum class Kind : uint8_t { load, store, unproxied, refill, unfenced_map };

  AccessRecord store, other;
  uint32_t region;
  Kind kind;

  /// The finding for this race. Its summary ends in "the value", and the caller adds what became of
  /// that value.
  [[nodiscard]] Defect describe(const LaunchContext& context) const;
};

}  // namespace kerncheck::ptx
