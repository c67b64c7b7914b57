#pragma once

#include <string>

#include "ptx/checkers/history.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {

/// Two accesses to the same bytes, with no order between them.
struct Race {
  enum class Kind : uint8_t { load, store, unproxied };

  Touch store, other;
  uint32_t region;
  Kind kind;  ///< What the other one is. The last is a bulk copy that lacks only a proxy fence.

  /// `fate` says what became of the value in doubt.
  [[nodiscard]] Defect describe(const Machine& machine, const std::string& fate) const;
};

}  // namespace kerncheck::ptx
