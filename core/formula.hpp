#pragma once

#include <cstdint>

#include "core/case.hpp"
#include "core/syntax.hpp"

namespace kerncheck {

// A formula is arithmetic over a case's dimensions: numbers, dims, `x.stride[i]`, `x.shape[i]`,
// + - * / %, cdiv, min, max, next_pow2 and sqrt. Both functions throw InputError on an unknown
// name, a division by zero or an overflow.

/// Division truncates, as in C.
int64_t evaluate_integer(const Syntax& formula, const Case& scope);
double evaluate_real(const Syntax& formula, const Case& scope);
/// Whether it has a fraction, `sqrt` or `inf` in it, for a callee that takes its type from the
/// value.
bool is_real(const Syntax& formula);

}  // namespace kerncheck
