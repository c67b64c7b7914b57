#pragma once

#include <optional>

namespace kerncheck {

/// The time and memory that the user allows one case. A target that takes more gets a finding.
struct Limits {
  /// If the user sets no limit, a case that takes this many bytes is stopped without a finding.
  static constexpr double kSafeBytes = 0x1p32;
  /// A process that runs cases is measured once in this many cases, and is replaced if it has grown
  /// by kLeakBytes.
  static constexpr int kCasesPerLeakCheck = 64;
  static constexpr double kLeakBytes = 0x1p30;

  std::optional<double> seconds;
  std::optional<double> bytes;  ///< How much the process may grow during the case.
};

}  // namespace kerncheck
