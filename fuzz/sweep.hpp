#pragma once

#include <string>

#include "fuzz/campaign.hpp"

namespace kerncheck {

/// A C function of one floating-point argument.
struct Unary {
  std::string function;  ///< "LIBRARY:SYMBOL"
  std::string op;        ///< An op's name, or an expression in x.
  std::string dtype = "f32";
  bool as_bits = false;  ///< An f16 travels as a uint16_t, as bf16 and the 8-bit floats always do.
};

/// The text of its target file, and the name for that. Throws InputError.
std::pair<std::string, std::string> describe_unary(const Unary& unary);

/// Runs such a target on every input, on all cores.
TargetResult sweep(Examiner& examiner, const Listener& listener);

}  // namespace kerncheck
