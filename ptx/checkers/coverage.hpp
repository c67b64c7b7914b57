#pragma once

#include <memory>

#include "core/results/outcome.hpp"
#include "ptx/exec/observer.hpp"

namespace kerncheck::ptx {

/// An observer that judges nothing, and fills `feedback` with what each launch did, for a guided
/// search. If `feedback` has counters already, the kernel shares them with other kernels.
std::unique_ptr<Observer> make_coverage_observer(const DecodedKernel& kernel,
                                                 CoverageFeedback& feedback);

}  // namespace kerncheck::ptx
