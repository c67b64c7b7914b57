#pragma once

#include <nlohmann/json.hpp>

#include "targets/kinds.hpp"

namespace kerncheck::python {

/// A target that calls the section's function in the worker.
std::unique_ptr<Target> open_function(PythonSection section, TargetFile file, DeviceChoice device,
                                      std::shared_ptr<Interpreter> interpreter);

/// A Python script that runs a finding's case with no kerncheck, as CodeSection::standalone_program
/// describes. `code` says what to call; python/kerncheck/standalone/harness.py lists the forms.
std::string write_script(nlohmann::json code, const TargetFile& file, const Finding& finding,
                         const ExpectedOutputs& expected, const std::filesystem::path& path);

/// The arguments of a call for `write_script`: the names of tensors, and numbers.
nlohmann::json script_arguments(const std::vector<FormulaSetting>& args, const Case& test);

}  // namespace kerncheck::python
