#pragma once

#include <string>

#include "oracle/contract.hpp"
#include "oracle/problem.hpp"

namespace kerncheck::oracle {

/// How an output is judged. Only intervals have a distance in ULP.
enum class Route : uint8_t { interval, copy, integer, index, quantized, scale };

const char* name_of(Route route);
Route route_of(const Problem& problem, const std::string& output);

/// The contract's terms for a computed output. Integers must be exact under any contract. Throws
/// Unsupported for an integer output whose spec does not say how it is rounded.
Arithmetic arithmetic_for(const Problem& problem, const std::string& output,
                          const Contract& contract);

/// Whether a node's elements are whole numbers.
bool is_whole(const Problem& problem, size_t node);
/// The dtype of the output that holds a node's elements; null if none does.
const DTypeInfo* stored_type(const Problem& problem, size_t node);
/// What a `quantize` node rounds to. Throws InputError if the spec does not say.
const DTypeInfo& code_type(const Problem& problem, size_t node);
/// The least precise format, of at least `least_bits`, among the tensors and casts behind a node.
/// Null if there is none narrower than f32.
const FloatFormat* narrowest_input(const Problem& problem, size_t node, int least_bits = 0);

}  // namespace kerncheck::oracle
