#pragma once

// What a graph target (a framework or a quantizer that runs random programs) reports: which
// programs it can run, and which tags it has put on their values.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/graphs/program.hpp"

namespace kerncheck {

/// A kind of tag. A tag is metadata that a quantizer attaches to a tensor, such as the name of a
/// weight or a known range, and must carry along as the tensor is reshaped, sliced or joined.
struct TagDef {
  /// What a tag asserts about its tensor, which decides when the tag is untrue.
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

/// The value of one tag on one tensor.
struct Tag {
  std::string text;          ///< Equal for equal tags.
  double low = 0, high = 0;  ///< Of a range.
};

/// The tags that a quantizer left on the result of one step, by the name of their TagDef.
struct StepTags {
  std::map<std::string, Tag> tags;
  /// Whether the quantizer applies a rule of its own at this step, and so may add and consume tags.
  bool quantizes = false;
  /// By tag: the primitive or the context that dropped or kept it, where that is known.
  std::map<std::string, std::string> blame;
};

/// The ops, dtypes and modes that a graph target supports. Programs are drawn from these alone.
struct GraphCapabilities {
  /// Which programs are drawn, and what is checked in their results.
  enum class Family : uint8_t {
    values,  ///< Any op.
    tags,    ///< Movement between tagged values, which are judged by provenance.
    qdq,     ///< Movement beside quantize ops, in every mode, judged by its values.
  };
  /// One way for the framework to run a program, such as "eager" or "jit". Modes are drawn in
  /// proportion to `weight`.
  struct Mode {
    std::string name;
    double weight = 1;
    bool fuses = false;     ///< The steps are compiled together, so only returned ones are seen.
    bool backward = false;  ///< The results are gradients. A target's modes all agree on this.
  };

  Family family = Family::values;
  std::string versions;
  /// By op: its spellings. A spelling is one way to write the op in the framework, as `x.T` and
  /// `swapaxes` both write a transpose.
  std::map<std::string, std::vector<std::string>, std::less<>> spellings;
  std::vector<DType> dtypes;
  std::vector<std::string> contexts;  ///< What a step may run under; see Step::context.
  std::vector<Mode> modes;            ///< The plainest comes first.
  std::vector<TagDef> tags;           ///< Those whose loss is easiest to see come first.
  std::vector<std::string> sources;   ///< The ops that give an activation a tag.
  bool has_strides = false;
  /// The weight of tall programs, which have one long axis, in a mode that fuses. The other sizes
  /// weigh 15 together.
  double tall_weight = 3;
  int64_t most_ops = 8;
  int64_t inputs_per_graph = 1;
  int64_t builds_per_shrink = 300;
};

/// Returns the spellings that suit a step, the plainest first, or none if the framework cannot run
/// the step.
using SpellingLookup = std::function<std::vector<std::string>(const Program&, size_t step)>;

}  // namespace kerncheck
