#include <gmock/gmock.h>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"
#include "oracle/judge/movement_tracer.hpp"
#include "tests/support/domains.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Where each element of y comes from in an x of shape [2, 3].
std::vector<int64_t> sources(const std::string& expression, const std::string& shape) {
  const Domain domain = make_domain("y = " + expression, {}, {{"x", "[2, 3]"}, {"y", shape}});
  const Case test = domain.skeleton({});
  const ShapeBinding binding = bind(domain.graph, test);
  oracle::MovementTracer copier({domain.graph, binding, test}, domain.graph.outputs.at("y"));
  std::vector<int64_t> positions(test.tensors.at("y").tensor.size());
  for (int64_t i = 0; int64_t& position : positions) position = copier.sources(i++).at(0).position;
  return positions;
}

TEST(Movement, FollowsNumPy) {
  EXPECT_THAT(sources("transpose(x)", "[3, 2]"), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(sources("x[:, 1:]", "[2, 2]"), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(sources("x[::-1, ::2]", "[2, 2]"), ElementsAre(3, 5, 0, 2));
  EXPECT_THAT(sources("slice(x, start=-2, stop=99)", "[2, 2]"), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(sources("x[:, 2:1]", "[2, 0]"), ElementsAre());
  EXPECT_THAT(sources("transpose(reshape(x, shape=[3, -1]))[1:, None]", "[3]"),
              ElementsAre(1, 3, 5));
}

TEST(Movement, RepeatsAndRearrangesAsNumPyDoes) {
  EXPECT_THAT(sources("reverse(x)", "[2, 3]"), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_THAT(sources("split(x, parts=3, part=1)", "[2]"), ElementsAre(1, 4));
  EXPECT_THAT(sources("diagonal(x)", "[2]"), ElementsAre(0, 4));
  EXPECT_THAT(sources("squeeze(x[1:], axis=0)", "[3]"), ElementsAre(3, 4, 5));
  EXPECT_THAT(sources("stack(x[:1], x[1:])", "[3, 2]"), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(sources("tile(x[:, :2], reps=[1, 2])", "[2, 4]"),
              ElementsAre(0, 1, 0, 1, 3, 4, 3, 4));
  EXPECT_THAT(sources("repeat(x[:, :2], count=2)", "[2, 4]"), ElementsAre(0, 0, 1, 1, 3, 3, 4, 4));
  EXPECT_THAT(sources("roll(x, shift=-4)", "[2, 3]"), ElementsAre(1, 2, 0, 4, 5, 3));
  EXPECT_THAT(sources("extend(x[:1], before=2, after=1)", "[6]"), ElementsAre(0, 0, 0, 1, 2, 2));
  EXPECT_THAT(sources("extend(x[:1], before=3, after=1, mode='reflect')", "[7]"),
              ElementsAre(1, 2, 1, 0, 1, 2, 1));
  EXPECT_THAT(sources("extend(x[:1], before=1, after=2, mode='wrap')", "[6]"),
              ElementsAre(2, 0, 1, 2, 0, 1));
  EXPECT_THAT(
      sources("pad(x[:1], reshape(x[1:, 2:], shape=[]), before=-1, after=1, between=1)", "[5]"),
      ElementsAre(5, 1, 5, 2, 5));
}

TEST(Spec, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"y = sofmax(x)", "spec:1: unknown op 'sofmax'"},
      {"t = x\ny = t + z", "spec:2: unknown name 'z'"},
      {"y = x\nyy = x", "spec:2: 'yy' is assigned but is no tensor"},
      {"y = sum(x, 0)", "sum takes 1 tensor(s), not 2"},
      {"y = softmax(x, dim=0)", "softmax has no option 'dim'"},
      {"y = softmax(x, axis=2)", "no axis 2 in rank 2"},
      {"y = (x", "expected ')'"},
      {"y = x @ x", "the inner sizes of [2, 3] and [2, 3] differ"},
      {"y = x - max(x)", "shapes [2, 3] and [2] do not broadcast"},
      {"y = sum(x)", "gives y the shape [2], but it is declared as [2, 3]"},
      {"y = split(x, parts=2)", "3 elements have no part 0 of 2 equal ones"},
      {"y = pad(x, before=-2, after=-2)", "after must be from -1 to"},
      {"y = tile(x, reps=[2])", "a count for each axis of [2, 3]"},
      {"y = gather(x, x, mode='fill')", "a third input goes with mode='fill'"},
      {"# nothing", "assigns no tensor"},
      {"y = " + std::string(100'000, '('), "at most 512 tokens"},
  };
  for (const auto& [spec, message] : mistakes) {
    const auto load = [&, text = spec] {
      const Domain domain = make_domain(text, {}, {{"x", "[2, 3]"}, {"y", "[2, 3]"}});
      bind(domain.graph, domain.skeleton({}));
    };
    EXPECT_THAT(load, testing::ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(Formula, IsArithmeticOverACase) {
  const Case test =
      make_domain("y = x", {{"n", 9}}, {{"x", "[2, n]"}, {"y", "[2, n]"}}).skeleton({{"n", 7}});
  const auto value = [&](const char* text) {
    return evaluate_integer(parse_expression(text), test);
  };
  EXPECT_EQ(value("1 + 2 * n % 4 - -1"), 4);
  EXPECT_EQ(value("n\u00a0+\u00a01"), 8);
  for (const char* holds : {"n % 7 == 0", "n != 8", "n < 8", "n <= 7", "n > 6", "n >= 7"})
    EXPECT_EQ(value(holds), 1) << holds;
  for (const char* fails : {"n == 8", "n != 7", "n < 7", "n <= 6", "n > 7", "n >= 8"})
    EXPECT_EQ(value(fails), 0) << fails;
  EXPECT_EQ(value("cdiv(n, 2) * 10 + n / 2"), 43);
  EXPECT_EQ(value("min(next_pow2(n), 100) + x.stride[0] + x.shape[-2]"), 17);
  EXPECT_EQ(evaluate_real(parse_expression("1 / sqrt(n + 9)"), test), 0.25);
  for (const char* bad : {"n / 0", "m", "1.5", "x.stride[2]", "4611686018427387904 * 2"}) {
    EXPECT_THROW(value(bad), InputError) << bad;
  }
}

TEST(View, FindsEachElementAndNothingElse) {
  for (const Strides& strides : {Strides{12, 4, 1}, {20, 6, 1}, {1, 9, 2}, {4, 8, 1}}) {
    const Shape shape{2, 3, 4};
    const View view(shape, strides);
    const auto offsets = IndexMap{shape, strides}.positions();
    ASSERT_TRUE(view.is_nested());
    for (int64_t offset = -1; offset <= view.span(); ++offset) {
      const auto run = view.run_at(offset);
      EXPECT_EQ(run ? run->position + offset - run->offset : 24,
                std::ranges::find(offsets, offset) - offsets.begin());
    }
  }
  EXPECT_FALSE(View({2, 3}, {2, 1}).is_nested());
}

}  // namespace
}  // namespace kerncheck
