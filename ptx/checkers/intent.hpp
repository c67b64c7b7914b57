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
  bool any_acquires = false;

  explicit Intent(const Program& program);
};

}  // namespace kerncheck::ptx
