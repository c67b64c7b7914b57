#pragma once

#include <optional>

namespace kerncheck {

/// What a user allows one case. A kernel that takes more has a finding.
struct Limits {
  /// With no limit of the user's, a case that takes this much is stopped, and is no finding.
  static constexpr double kSafeBytes = 0x1p32;
  /// A process that runs cases is looked at this often, and replaced if it has grown this much.
  static constexpr int kCasesPerLeakCheck = 64;
  static constexpr double kLeakBytes = 0x1p30;

  std::optional<double> seconds;
  std::optional<double> bytes;  ///< By which the process that runs it may grow.
};

}  // namespace kerncheck
