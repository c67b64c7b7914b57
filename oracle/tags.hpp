#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/case.hpp"
#include "core/repertoire.hpp"
#include "oracle/contract.hpp"

namespace kerncheck {

/// What became of one tag across one step.
struct TagVerdict {
  enum class Fate : uint8_t {
    unspecified,  ///< An input had it, and it was neither required nor forbidden.
    kept,         ///< It was required, and is there.
    lost,         ///< It was required.
    untrue,       ///< It was forbidden.
  };

  size_t step;
  const TagDef* tag;
  Fate fate;
  std::vector<size_t> path;  ///< From a step that set the tag, to this one.
  int64_t position = 0;      ///< For an untrue tag: an element that it is untrue of,
  std::string reason;        ///< and why.

  [[nodiscard]] bool is_fault() const { return fate >= Fate::lost; }
};

/// Judges each step by the tags that its own inputs had, so a verdict names the first op at fault
/// and one fault hides no other.
std::vector<TagVerdict> judge_tags(const Case& test, const std::vector<TagDef>& tags,
                                   const std::vector<Tagging>& seen, const Contract& contract);

}  // namespace kerncheck
