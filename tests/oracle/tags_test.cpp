#include "oracle/tags/tags.hpp"

#include <gmock/gmock.h>

#include "core/graphs/lowering.hpp"
#include "core/util/text.hpp"
#include "tests/support/judging.hpp"

namespace kerncheck {
namespace {

using Claim = TagDef::Claim;
using Leaf = Step::Leaf;

// A program, and which of its steps carry the one tag that there is.
class Tagged {
 public:
  explicit Tagged(Claim claim) : tags_{{"tag", claim}} {}

  size_t leaf(const Tensor& values, bool has_tag, Leaf kind = Leaf::input) {
    const size_t number =
        add({.dtype = values.dtype, .shape = values.shape, .leaf = kind}, has_tag);
    test_.tensors[test_.program.steps[number].name] = {values};
    return number;
  }

  size_t op(const char* name, std::vector<size_t> inputs, bool has_tag, StepOptions options = {},
            DType dtype = DType::f32) {
    const size_t number = add({"", name, std::move(inputs), std::move(options), dtype}, has_tag);
    test_.program.steps[number].shape = bind_step(test_.program, number).shape;
    return number;
  }

  void quantizes(size_t step) { seen_[step].quantizes = true; }

  // Each fault, with its path.
  [[nodiscard]] std::string faults() const {
    auto verdicts = judge_tags(test_, tags_, seen_, find_contract("storage"));
    std::erase_if(verdicts, [](const TagVerdict& v) { return !v.is_fault(); });
    return join(verdicts, "; ", [](const TagVerdict& verdict) {
      return fmt::format("{} {}", verdict.fate == TagVerdict::Fate::lost ? "lost" : "untrue",
                         join(verdict.path, ">"));
    });
  }

 private:
  size_t add(Step step, bool has_tag) {
    step.name = step.name_at(seen_.size());
    test_.program.steps.push_back(std::move(step));
    seen_.emplace_back();
    if (has_tag) seen_.back().tags["tag"] = {"it", -1, 127.0 / 128};
    return seen_.size() - 1;
  }

  std::vector<TagDef> tags_;
  Case test_;
  std::vector<StepTags> seen_;
};

const Tensor kWide = row_of({50, -50});

TEST(Tags, AreRequiredAcrossCopiesAndBlamedOnTheFirstOp) {
  Tagged graph(Claim::name);
  const size_t kept = graph.op("reverse", {graph.leaf(kWide, true)}, true);
  graph.op("copy", {graph.op("tile", {kept}, false, {{"reps", Shape{2}}})}, false);
  EXPECT_EQ(graph.faults(), "lost 0>1>2");
}

TEST(Tags, IgnoreIndicesAndMasks) {
  Tagged graph(Claim::name);
  const size_t w = graph.leaf(kWide, true);
  graph.op("gather", {w, graph.leaf(row_of({1}, DType::i32), false)}, false);
  graph.op("where", {graph.leaf(row_of({1, 0}, DType::boolean), false), w, w}, false);
  EXPECT_EQ(graph.faults(), "lost 0>2; lost 0>4");
}

TEST(Tags, MayBeLostWhereNothingRequiresThem) {
  Tagged graph(Claim::name);
  const size_t w = graph.leaf(kWide, true);
  const size_t mixed = graph.op("concat", {w, graph.leaf(kWide, false)}, false);
  graph.op("slice", {mixed}, false, {{"stop", 2}});
  graph.op("cast", {w}, false, {{"to", "bf16"}}, DType::bf16);
  graph.op("slice", {w}, false, {{"stop", 0}});
  graph.op("exp", {w}, false);
  graph.quantizes(graph.op("copy", {w}, false));
  EXPECT_EQ(graph.faults(), "");

  Tagged quantized(Claim::quantized);
  quantized.op("copy", {quantized.leaf(kWide, true)}, false);
  EXPECT_EQ(quantized.faults(), "");
}

TEST(Tags, ANameIsUntrueOfOtherValuesButNotOfConstantsOrCasts) {
  Tagged graph(Claim::name);
  const size_t w = graph.leaf(kWide, true, Leaf::weight);
  graph.op("concat", {w, graph.leaf(kWide, false, Leaf::constant)}, true);
  graph.op("cast", {w}, true, {{"to", "bf16"}}, DType::bf16);
  EXPECT_EQ(graph.faults(), "");
  graph.op("copy", {graph.op("concat", {w, graph.leaf(kWide, false)}, true)}, true);
  graph.op("square", {w}, true);
  EXPECT_EQ(graph.faults(), "untrue 0>5; untrue 0>7");
}

TEST(Tags, ARangeIsUntrueOnlyIfAnElementExceedsIt) {
  Tagged graph(Claim::range);
  const size_t x = graph.leaf(kWide, false);
  const size_t t = graph.op("tanh", {x}, true);
  graph.op("neg", {t}, true);
  graph.op("pad", {t, graph.leaf(make_tensor({}, {0}), false, Leaf::constant)}, true,
           {{"after", 1}});
  graph.op("where", {graph.leaf(row_of({1, 1}, DType::boolean), false), t, x}, true);
  EXPECT_EQ(graph.faults(), "");
  graph.quantizes(graph.op("concat", {t, x}, true));
  graph.op("exp", {t}, true);
  graph.op("pad", {t, graph.leaf(make_tensor({}, {2}), false, Leaf::constant)}, true,
           {{"after", 1}});
  EXPECT_EQ(graph.faults(), "untrue 1>7; untrue 1>8; untrue 1>10");
}

TEST(Tags, SurviveArithmeticOnlyIfItMakesNoNewValue) {
  for (const Claim claim : {Claim::name, Claim::quantized}) {
    Tagged graph(claim);
    const size_t w = graph.leaf(row_of({3, -7}), true);
    graph.op("maximum", {w, w}, true);
    graph.op("relu", {w}, true);
    graph.op("neg", {w}, true);
    graph.op("add", {w, graph.leaf(kWide, false)}, true);
    EXPECT_EQ(graph.faults(), claim == Claim::name ? "untrue 0>3; untrue 0>5" : "untrue 0>5");
  }
}

TEST(Tags, CannotComeFromNowhereButAtAQuantizationPoint) {
  for (const Claim claim : {Claim::name, Claim::range, Claim::quantized}) {
    Tagged graph(claim);
    const size_t x = graph.leaf(kWide, false);
    graph.quantizes(graph.op("copy", {x}, true));
    graph.op("reverse", {x}, true);
    EXPECT_EQ(graph.faults(), "untrue 2");
  }
}

TEST(Tags, AnIntentIsNeverUntrue) {
  Tagged graph(Claim::intent);
  graph.op("concat", {graph.leaf(kWide, true), graph.leaf(kWide, false)}, true);
  EXPECT_EQ(graph.faults(), "");
}

}  // namespace
}  // namespace kerncheck
