#pragma once

// Evaluates formulas such as `cdiv(n, 256)`. A formula is arithmetic over a case's sizes: numbers,
// dimensions, `x.stride[i]`, `x.shape[i]`, + - * / %, cdiv, min, max, next_pow2 and sqrt. An
// unknown name, an integer division by zero or an integer overflow throws InputError.

#include <cstdint>

#include "core/domain/case.hpp"
#include "core/spec/syntax.hpp"

namespace kerncheck {

/// Division truncates, as in C.
int64_t evaluate_integer(const SyntaxNode& formula, const Case& scope);
double evaluate_real(const SyntaxNode& formula, const Case& scope);
/// Whether the formula has a fraction, `sqrt` or `inf` in it. This decides between int and float
/// for a callee that takes an argument's type from its value.
bool is_real(const SyntaxNode& formula);

}  // namespace kerncheck
