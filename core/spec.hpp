#pragma once

#include <set>
#include <string>
#include <string_view>

#include "core/graph.hpp"

namespace kerncheck {

inline constexpr size_t kMaxGraphNodes = 1000;

/// What a spec may name, and where it stands.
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
