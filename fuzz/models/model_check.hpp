#pragma once

// `kerncheck tags`: has Python trace a user's quantized model, and judges the trace.

#include <string>

#include "core/results/result.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck {

/// As the user named them. Only the model is required.
struct ModelRequest {
  std::string model;      ///< A .onnx file, or file.py:name.
  std::string inputs;     ///< A file of arrays.
  std::string reference;  ///< The float model.
};

struct ModelCheck {
  TargetResult result;
  bool hides_nothing = false;  ///< Every layer was judged, and none behind another's fault.
};

/// `arguments` are those that repeat the check. Throws InputError for a model that cannot be read.
/// One that cannot be run is inconclusive.
ModelCheck check_model(const ModelRequest& request, const std::string& name,
                       const std::string& arguments, python::Interpreter& interpreter);

}  // namespace kerncheck
