#pragma once

#include <functional>
#include <string>

#include "fuzz/kernels/kernel_runner.hpp"
#include "fuzz/search/search.hpp"

namespace kerncheck {

/// A direct way to call a target that maps one scalar x to one scalar y, with none of a case's
/// cost.
struct DirectCall {
  /// Called in each child process. The result maps the bits of x to the bits of y.
  std::function<std::function<uint32_t(uint32_t)>()> load;
  /// The calling convention, for a finding's hint, since that is easy to get wrong for narrow
  /// dtypes.
  std::string signature;
};

/// Runs the target on every bit pattern of x, in `shares` processes. An input that goes wrong is
/// run again through `runner`, and becomes an ordinary finding.
TargetResult sweep(KernelRunner& runner, const DirectCall& direct, size_t shares,
                   const SearchListener& listener);

}  // namespace kerncheck
