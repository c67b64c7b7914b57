#pragma once

#include <vector>

#include "ptx/decode/decoded_kernel.hpp"

namespace kerncheck::ptx {

/// The synchronisation idioms in a kernel's code, found once before it runs. Each marks
/// instructions that the race detector treats specially, so that it does not report a pattern which
/// is safe.
struct SyncPatterns {
  /// By pc: a strong load or an atomic whose result is used. Only these can order a thread after
  /// another thread's release.
  std::vector<bool> acquires;
  /// By pc: a plain load that only guesses at what an atomic will then find, as before a CAS loop.
  std::vector<bool> peeks;
  /// By pc: a plain store to where an earlier swap has taken a lock. Or, in a kernel that polls
  /// with strong loads, a store of one word with `.cg`, as in a scan that looks back.
  std::vector<bool> sets_flag;
  /// By pc: a store of a sum that butterfly shuffles have reduced. Every lane may make that store,
  /// each with its own rounding if a product was fused into the first addition, and any will do.
  std::vector<bool> stores_total;
  /// By pc: a store to global memory whose address depends on what was loaded from there.
  std::vector<bool> scatters;
  bool any_acquires = false;

  explicit SyncPatterns(const DecodedKernel& kernel);
};

}  // namespace kerncheck::ptx
