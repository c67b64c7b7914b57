#pragma once

#include "ptx/checkers/race/race_detector.hpp"

namespace kerncheck::ptx {

/// The finding for an undefined value from `origin`, in this launch or an earlier one. Its summary
/// names the value, and the caller adds what became of it. It points at where the value came from,
/// since that is the line to change, and at `used` only where nothing better is known.
Defect explain_origin(const LaunchContext& context, const RaceDetector& races, Origin origin,
                      Site used);

/// Explains to the device each origin that the launch has left in its allocations, while the kernel
/// and the races that those origins refer to still exist.
void archive_origins(LaunchContext& context, const RaceDetector& races);

}  // namespace kerncheck::ptx
