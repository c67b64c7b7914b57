#pragma once

#include <memory>
#include <vector>

#include "runtime/protocol.hpp"

namespace kerncheck::runtime {

/// The calls that led a thread of the host into CUDA. It is cheap to take and to copy.
class HostStack {
 public:
  /// It takes Python's interpreter lock, so the caller must hold no lock of its own.
  static HostStack capture(bool with_python = true);

  /// The nearest call first.
  [[nodiscard]] std::vector<Frame> frames() const;

 private:
  struct Calls {
    std::vector<void*> native;
    std::vector<Frame> python;
  };

  std::shared_ptr<const Calls> calls_;
};

}  // namespace kerncheck::runtime
