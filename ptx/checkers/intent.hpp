#pragma once

#include <vector>

#include "ptx/program.hpp"

namespace kerncheck::ptx {

/// What a program's text says of how it means to synchronise.
struct Intent {
  /// By pc: a strong load or an atomic whose result is used. No other can learn anything.
  std::vector<bool> acquires;
  /// By pc: a plain load that only guesses at what an atomic will then find, as before a CAS loop.
  std::vector<bool> peeks;
  /// By pc: a plain store to where an earlier swap has taken a lock.
  std::vector<bool> unlocks;
  /// By pc: a store of what a butterfly has reduced. Every lane may make it, each with a rounding
  /// of its own where a product was fused into the first addition, and any of them will do.
  std::vector<bool> stores_total;
  bool any_acquires = false;

  explicit Intent(const Program& program);
};

}  // namespace kerncheck::ptx
