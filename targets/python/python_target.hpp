#pragma once

#include "targets/python/interpreter.hpp"
#include "targets/target.hpp"

namespace kerncheck::python {

/// For a file with a [python] section.
std::unique_ptr<Target> open(TargetFile file, DeviceChoice device,
                             std::shared_ptr<Interpreter> interpreter);

/// Gives an output its declared shape and dtype, or says why it is wrong. Codes of four bits may
/// come in any wider dtype. With `loosely`, axes of size 1 do not count.
std::optional<Defect> conform_to(const std::string& name, const Tensor& declared, Tensor& got,
                                 bool loosely);

}  // namespace kerncheck::python
