#pragma once

// Builds small domains and tensors for tests, without a target file.

#include <map>
#include <string>
#include <vector>

#include "core/domain/domain.hpp"

namespace kerncheck {

/// A domain from a spec, each dimension's largest value, and each tensor's shape, such as "[m, n]".
Domain make_domain(const std::string& spec, const Dims& largest,
                   const std::map<std::string, std::string>& shapes, DType dtype = DType::f32);

Tensor make_tensor(const Shape& shape, const std::vector<double>& values, DType dtype = DType::f32);

}  // namespace kerncheck
