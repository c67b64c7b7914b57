#pragma once

// Works out the number types in a graph: which nodes hold whole numbers, which formats lie behind a
// node, and from those the error model of an output.

#include <string>

#include "oracle/intervals/bound_graph.hpp"
#include "oracle/intervals/contract.hpp"

namespace kerncheck::oracle {

/// The error model that a contract gives a computed output. Integers must be exact under any
/// contract. Throws Unsupported for an integer output whose spec does not say how it is rounded.
ErrorModel error_model_for(const BoundGraph& bound, const std::string& output,
                           const Contract& contract);

/// Whether the elements of each node, or of one, are whole numbers.
std::vector<bool> whole_nodes(const BoundGraph& bound);
bool is_whole(const BoundGraph& bound, size_t node);
/// The dtype of the output that holds a node's elements; null if none does.
const DTypeInfo* stored_type(const BoundGraph& bound, size_t node);
/// What a `quantize` node rounds to. Throws InputError if the spec does not say.
const DTypeInfo& code_type(const BoundGraph& bound, size_t node);
/// The least precise format, of at least `least_bits`, among the tensors and casts behind a node.
/// Null if there is none narrower than f32.
const FloatFormat* narrowest_input(const BoundGraph& bound, size_t node, int least_bits = 0);

}  // namespace kerncheck::oracle
