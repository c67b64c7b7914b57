#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/program.hpp"

namespace kerncheck {

/// A mark that a quantizer puts on values.
struct TagDef {
  enum class Claim : uint8_t {
    name,       ///< Its elements are those of one named weight.
    range,      ///< Its elements lie between two numbers.
    quantized,  ///< Its elements are already quantized. Losing this costs only time.
    intent,     ///< It says what to do next, and so cannot be untrue.
  };

  std::string name;
  Claim claim = Claim::intent;
  std::string if_lost, if_untrue;  ///< What a user would see.
};

struct Tag {
  std::string text;          ///< Equal for equal tags.
  double low = 0, high = 0;  ///< Of a range.
};

/// What a quantizer made of one step.
struct Tagging {
  std::map<std::string, Tag> tags;
  /// It gives a bare input a rule of its own, and so may add and consume tags.
  bool quantizes = false;
  /// By tag: the primitive or the context that dropped or kept it, where that is known.
  std::map<std::string, std::string> blame;
};

/// What a graph target can run, and how it is judged.
struct Repertoire {
  enum class Family : uint8_t {
    values,  ///< Any op.
    tags,    ///< Movement between tagged values, which are judged by provenance.
    qdq,     ///< Movement beside quantize ops, in every mode, judged by its values.
  };
  struct Mode {
    std::string name;
    double weight = 1;
    bool fuses = false;  ///< The steps are compiled together, so only returned ones are seen.
  };

  Family family = Family::values;
  std::string versions;
  std::map<std::string, std::vector<std::string>, std::less<>> spellings;  ///< By op.
  std::vector<DType> dtypes;
  std::vector<std::string> contexts;
  std::vector<Mode> modes;           ///< The plainest comes first.
  std::vector<TagDef> tags;          ///< Those whose loss is easiest to see come first.
  std::vector<std::string> sources;  ///< The ops that give an activation a tag.
  bool has_strides = false;
  /// How often a compiled graph has one long axis, against 15 for all others.
  double tall_weight = 3;
  int64_t most_ops = 8;
  int64_t inputs_per_graph = 1;
  int64_t builds_per_shrink = 300;
};

/// The spellings that suit a step, the plainest first. None if the framework cannot run it.
using Speller = std::function<std::vector<std::string>(const Program&, size_t step)>;

}  // namespace kerncheck
