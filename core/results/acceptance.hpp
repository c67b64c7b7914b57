#pragma once

#include <cmath>

namespace kerncheck {

/// An acceptance interval: the values that one element of an output may have, if the code that
/// computed it keeps its contract.
struct Acceptance {
  double low = 0;
  double high = 0;
  bool nan = false;  ///< Whether NaN is accepted too.

  [[nodiscard]] bool accepts(double value) const {
    return std::isnan(value) ? nan : low <= value && value <= high;
  }
};

}  // namespace kerncheck
