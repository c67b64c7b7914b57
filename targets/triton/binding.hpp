#pragma once

#include <string>
#include <vector>

#include "targets/triton/triton_section.hpp"

namespace kerncheck::triton {

/// A parameter of a Triton kernel, and what the target file passes for it.
struct Parameter {
  /// What is passed. `none` is Python's None, `item` the one element of a tensor, as by x.item(),
  /// and `global` a name in the kernel's module, such as tl.float32. With `left_out` a heuristic
  /// supplies it, or else the default stands.
  enum class Kind : uint8_t { none, pointer, item, integer, real, flag, text, global, left_out };

  std::string name;
  bool is_constexpr = false;
  bool specialises_on_value = true, specialises_on_alignment = true;
  /// "heuristics" or "autotune" if that wrapper supplies it, so that no launch takes its default.
  std::string supplier;
  std::string type;           ///< Its annotation, as in "i32".
  std::string default_value;  ///< As Python writes it.
  FormulaSetting given;
  Kind kind = Kind::left_out;
};

/// Fills in `given` and `kind`. A parameter that `args` leaves out takes the tensor or dimension of
/// its name, or else its default. Throws InputError where there is none.
void match_arguments(std::vector<Parameter>& parameters, const TritonSection& section,
                     const Domain& domain);

/// For an integer, a real, a flag or an item. An item with no contents yet is zero.
int64_t integer_of(const Parameter& parameter, const Case& test);
double real_of(const Parameter& parameter, const Case& test);
/// For a pointer: its address, as far as its alignment goes.
int64_t address_of(const Parameter& parameter, const Case& test);

/// All that a launch can tell of this argument when it picks the code to run.
std::string traits_of(const Parameter& parameter, const Case& test);

}  // namespace kerncheck::triton
