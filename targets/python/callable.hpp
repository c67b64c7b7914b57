#pragma once

#include <memory>

#include "targets/python/interpreter.hpp"
#include "targets/target.hpp"

namespace kerncheck::python {

/// A Python function that a target file names, either the one under test or its reference. It turns
/// a case into the function's arguments, and calls it under a time limit that adapts to how fast it
/// has been.
class Callable {
 public:
  /// Loads it. Throws InputError if it is not there.
  Callable(const PythonSection& section, const TargetFile& file,
           std::shared_ptr<Interpreter> interpreter);

  /// The section's own, or else the function's parameters if the file has all their names.
  [[nodiscard]] std::optional<std::vector<FormulaSetting>> named_arguments(
      const Domain& domain) const;
  /// Fixes the arguments, and finds the framework and the device. Returns a description of them.
  std::string prepare(std::vector<FormulaSetting> args, const Domain& domain, DeviceChoice device);

  [[nodiscard]] std::vector<Argument> arguments(const Case& test) const;
  /// The outputs come in whatever shape and dtype the function gave them.
  /// With `compiles`, the call gets far longer, and does not count as a usual one.
  Outcome run(const Case& test, int patience, bool compiles = false,
              nlohmann::json* on_virtual_gpu = nullptr);
  /// As `run`, for the first few of these cases, if not all.
  std::vector<Outcome> run_batch(std::span<const Case> tests, int patience);
  /// After its process has been replaced: the next call is a first one again.
  void forget_pace() { slowest_.reset(); }

  [[nodiscard]] Interpreter& interpreter() const { return *interpreter_; }
  [[nodiscard]] const FunctionRef& function() const { return function_; }
  [[nodiscard]] const LoadedFunction& loaded() const { return loaded_; }
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

 private:
  [[nodiscard]] double time_limit(int patience) const;

  std::shared_ptr<Interpreter> interpreter_;
  FunctionRef function_;
  LoadedFunction loaded_;
  std::optional<std::vector<FormulaSetting>> args_;
  bool is_reference_;  // It may then do as it likes with its copy of the inputs.
  std::vector<std::string> outputs_, writable_;
  bool wide_ = false;
  std::optional<double> slowest_;  // In seconds, among the calls that ended.
};

/// One argument for each name.
std::vector<FormulaSetting> arguments_named(const std::vector<std::string>& names,
                                            const std::string& where);

/// A case's inputs filled with a value that any function can take, for trial calls.
Case with_plain_contents(Case test, const Domain& domain);

}  // namespace kerncheck::python
