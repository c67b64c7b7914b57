#pragma once

// The rule for tags, which TagDef defines. A tag is required on a step that only moves elements of
// inputs which all have that tag. It is forbidden where its claim is false of some element.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/graphs/capabilities.hpp"

namespace kerncheck {

/// The share of its width by which values may exceed a range. A range is that of the codes, which
/// may stop one step short of the values: tanh's ends at 127/128.
inline constexpr double kRangeSlack = 1.0 / 64;

/// Whether one step of a program kept, lost or wrongly carried one tag.
struct TagVerdict {
  /// What the step did with the tag. `lost` and `untrue` are faults.
  enum class Fate : uint8_t {
    unspecified,  ///< An input had it, and it was neither required nor forbidden.
    kept,         ///< It was required, and is there.
    lost,         ///< It was required, and is missing.
    untrue,       ///< It was forbidden, and is there.
  };

  size_t step;
  const TagDef* tag;
  Fate fate;
  std::vector<size_t> path;  ///< From a step that set the tag, to this one.
  int64_t position = 0;      ///< For an untrue tag: an element that it is untrue of,
  std::string reason;        ///< and why.

  [[nodiscard]] bool is_fault() const { return fate >= Fate::lost; }
};

/// Applies the rule to a list of steps. A subclass says where each step's elements come from: one
/// does so for a random program, and one for a user's model.
class TagFlow {
 public:
  explicit TagFlow(const std::vector<StepTags>& seen) : seen_(seen) {}
  TagFlow(const TagFlow&) = delete;
  TagFlow& operator=(const TagFlow&) = delete;
  virtual ~TagFlow() = default;

  /// Judges each step by the tags that its own inputs had, so a verdict names the first op at fault
  /// and one fault hides no other.
  std::vector<TagVerdict> judge(const std::vector<TagDef>& tags);

 protected:
  // These are about the kind of tag that is being judged.
  [[nodiscard]] TagDef::Claim claim() const { return tag_->claim; }
  [[nodiscard]] bool carries(size_t step, const Tag* tag) const;

  [[nodiscard]] bool quantizes(size_t step) const { return seen_[step].quantizes; }

 private:
  [[nodiscard]] virtual const std::vector<size_t>& inputs(size_t step) const = 0;
  /// The inputs whose elements a step could copy, or none if it computes or converts its own.
  [[nodiscard]] virtual std::span<const size_t> copied_from(size_t step) const = 0;
  [[nodiscard]] virtual bool is_empty(size_t step) const = 0;
  /// Whether the tag's claim is false of the step. If so, the verdict gets the reason.
  virtual bool refute(size_t step, const Tag& tag, TagVerdict& verdict) const = 0;

  void judge_one(std::vector<TagVerdict>& verdicts) const;
  [[nodiscard]] const Tag* on(size_t step) const;
  [[nodiscard]] const Tag* required_on(size_t step) const;
  [[nodiscard]] std::vector<size_t> path_to(size_t step, const Tag* tag) const;

  const std::vector<StepTags>& seen_;
  const TagDef* tag_ = nullptr;
};

}  // namespace kerncheck
