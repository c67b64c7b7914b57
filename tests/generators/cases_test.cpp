#include "generators/cases.hpp"

#include <set>

#include "tests/support/domains.hpp"
#include "tests/support/property.hpp"

namespace kerncheck {
namespace {

Domain demanding_domain() {
  Domain domain = make_domain("y = x + z", {{"a", 5}, {"b", 4}, {"c", 70}},
                              {{"x", "[a, b, c]"}, {"y", "[a, b, c]"}, {"z", "[c]"}}, DType::f16);
  domain.dims[2].multiple_of = 2;
  domain.tensors[0].strides = StrideKind::any;
  domain.tensors[0].range = {0.1, 3};
  domain.tensors[1].strides = StrideKind::rows;
  domain.tensors[1].stride_multiple_of = 8;
  domain.tensors[1].align = 16;
  domain.tensors[2].finite = true;
  return domain;
}

TEST(Generator, GivesAnAllowedCaseForAnyWords) {
  const Domain domain = demanding_domain();
  const Refusal refusal = [&](const Case& test) -> std::optional<std::string> {
    if (test.tensors.at("x").layout.strides[0] > INT32_MAX || test.dims.at("c") > 60)
      return "too large";
    return domain.refuse_shapes(test);
  };
  const CaseGenerator generator(domain, refusal);
  check_property(500, [&] {
    Choices choices(*rc::gen::oneOf(any_words(generator.length()),
                                    rc::gen::arbitrary<std::vector<uint64_t>>()));
    const Case test = generator.draw(choices);
    RC_ASSERT(!refusal(test));
    RC_ASSERT(!domain.refuse_values(test));
    Choices rewritten(choices.words());
    RC_ASSERT(generator.draw(rewritten) == test);
  });
}

TEST(Generator, FavoursSmallSizesAndEdgesYetReachesEverything) {
  Domain domain = make_domain("y = x", {{"m", 3}, {"n", 4096}}, {{"x", "[m, n]"}, {"y", "[m, n]"}});
  domain.tensors[0].strides = StrideKind::rows;
  const CaseGenerator generator(domain,
                                [&](const Case& test) { return domain.refuse_shapes(test); });
  std::multiset<int64_t> sizes;
  std::set<std::pair<int64_t, int64_t>> starts;
  int vast = 0;
  Random random(1);
  for (int trial = 0; trial < 10'000; ++trial) {
    std::vector<uint64_t> words(12);
    std::ranges::generate(words, [&] { return random.next(); });
    Choices choices(words);
    const Case test = generator.draw_shapes(choices);
    sizes.insert(test.dims.at("n"));
    starts.emplace(test.tensors.at("x").layout.start % 4, test.tensors.at("y").layout.start % 4);
    vast += test.tensors.at("x").view().span() > int64_t{1} << 32 ? 1 : 0;
  }
  EXPECT_GT(std::distance(sizes.begin(), sizes.upper_bound(64)), 5000);
  for (const int64_t size : {1, 31, 32, 33, 255, 257, 1025, 4095, 4096})
    EXPECT_GT(sizes.count(size), 10) << size;
  EXPECT_GT(std::set(sizes.begin(), sizes.end()).size(), 900);
  EXPECT_EQ(starts.size(), 16);
  EXPECT_GT(vast, 50);
}

// The example at the top of generators/choices.hpp.
TEST(Generator, ReadsMissingWordsAsTheSimplestChoice) {
  const Domain domain = make_domain("y = exp(x)", {{"n", 1000}}, {{"x", "[n]"}, {"y", "[n]"}});
  const CaseGenerator generator(domain, [](const Case&) { return std::nullopt; });
  Choices none({});
  EXPECT_EQ(generator.draw(none).dims.at("n"), 1);
  Choices one({33});
  const Case test = generator.draw(one);
  EXPECT_EQ(test.dims.at("n"), 33);
  EXPECT_EQ(test.tensors.at("x").layout, (Layout{0, {1}}));
  EXPECT_EQ(test.regime(), "normal");
  EXPECT_EQ(one.drawn(), 1 + 1 + 3 * 2 + 1 + 4);
}

TEST(Generator, TakesADimensionsOwnValueAsItsWord) {
  const Domain domain = make_domain("y = x", {{"n", 4096}}, {{"x", "[n]"}, {"y", "[n]"}});
  Choices choices({1537});
  EXPECT_EQ(
      CaseGenerator(domain, [](const Case&) { return std::nullopt; }).draw(choices).dims.at("n"),
      1537);
}

}  // namespace
}  // namespace kerncheck
