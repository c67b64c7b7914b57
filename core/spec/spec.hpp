#pragma once

// Parses a spec into a Graph. A spec is text like `y = softmax(x)` that says what a kernel
// must compute.

#include <set>
#include <string>
#include <string_view>

#include "core/spec/graph.hpp"

namespace kerncheck {

inline constexpr size_t kMaxGraphNodes = 1000;

/// The names that a spec may use, and the file and line that its errors cite.
struct SpecScope {
  std::set<std::string, std::less<>> tensors;
  std::set<std::string, std::less<>> dims;
  std::string file = "spec";
  int first_line = 1;
  std::map<std::string, std::shared_ptr<const Tensor>, std::less<>> constants;
};

/// Parses statements of the form `name = expression`, one to a line. A tensor that is assigned is
/// an output; any other assigned name is a temporary. Throws InputError with the file and line.
Graph parse_spec(std::string_view text, const SpecScope& scope);

}  // namespace kerncheck
