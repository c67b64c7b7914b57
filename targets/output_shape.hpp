#pragma once

#include <optional>
#include <string>

#include "core/results/finding.hpp"

namespace kerncheck {

/// For an output whose producer chose its shape and dtype, as a Python function does. Gives `got`
/// the declared ones, or returns the defect if they do not agree. Codes of four bits may come in
/// any wider dtype. With `loosely`, axes of size 1 do not count.
std::optional<Defect> conform_to(const std::string& name, const Tensor& declared, Tensor& got,
                                 bool loosely);

}  // namespace kerncheck
