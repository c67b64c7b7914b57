#pragma once

#include <string>
#include <vector>

#include "targets/target_file.hpp"

namespace kerncheck::triton {

/// A parameter of a Triton kernel, and what the target file passes for it.
struct Parameter {
  /// `global` is a name in the kernel's module, such as tl.float32.
  enum class Kind : uint8_t { none, pointer, item, integer, real, flag, text, global, left_out };

  std::string name;
  bool is_constexpr = false;
  bool by_value = true, by_alignment = true;  ///< What a launch may specialise it on.
  std::string type;                           ///< Its annotation, as in "i32".
  std::string default_value;                  ///< As Python writes it.
  Setting given;
  Kind kind = Kind::left_out;
};

/// Fills in `given` and `kind`. A parameter that `args` leaves out takes the tensor or dimension of
/// its name, or else its default. Throws InputError where there is none.
void match_arguments(std::vector<Parameter>& parameters, const TargetFile& file);

/// For an integer, a real, a flag or an item. An item with no contents yet is zero.
int64_t integer_of(const Parameter& parameter, const Case& test);
double real_of(const Parameter& parameter, const Case& test);
/// For a pointer: its address, as far as its alignment goes.
int64_t address_of(const Parameter& parameter, const Case& test);

/// All that a launch can tell of this argument when it picks the code to run.
std::string traits_of(const Parameter& parameter, const Case& test);

}  // namespace kerncheck::triton
