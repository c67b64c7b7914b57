#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "targets/native/native_section.hpp"

namespace kerncheck::native {

/// The arguments of `kerncheck sweep`, as the user typed them.
struct UnaryOptions {
  std::string function;  ///< "LIBRARY:SYMBOL"
  std::string op;        ///< An op's name, or an expression in x.
  std::string dtype = "f32";
  bool as_bits = false;  ///< An f16 travels as a uint16_t, as bf16 and the 8-bit floats always do.
};

/// A C function of one floating-point argument, such as expf. It can be described as an ordinary
/// target, or called directly, which is fast enough to try every input.
class UnaryFunction {
 public:
  /// Throws InputError for a name or a dtype that will not do.
  explicit UnaryFunction(const UnaryOptions& options);

  [[nodiscard]] const std::string& name() const { return section_.function; }
  /// Its C prototype, as in "float (float)".
  [[nodiscard]] const std::string& signature() const { return section_.signature; }
  /// The text of a target file that describes it, with the input x and the output y.
  [[nodiscard]] const std::string& target_file() const { return target_file_; }

  /// Loads it into this process. The result maps an argument's bits to the bits returned.
  [[nodiscard]] std::function<uint32_t(uint32_t)> load() const;

 private:
  NativeSection section_;
  std::string target_file_;
  bool takes_float_ = false;  // Otherwise the bits travel in an integer register.
};

}  // namespace kerncheck::native
