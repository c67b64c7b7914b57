#include "fuzz/shrink/shrink.hpp"

#include <gtest/gtest.h>

#include "generators/cases.hpp"
#include "tests/support/domains.hpp"

namespace kerncheck {
namespace {

class Shrink : public testing::Test {
 protected:
  Shrink() {
    domain.tensors[0].strides = StrideKind::rows;
    Choices choices({7, 301, 0, 13, 4, 1, 9, 0, 0, 0, 0, 5});
    start = CaseGenerator(domain, [](const Case&) { return std::nullopt; }).draw(choices);
  }

  Case shrunk(const std::function<bool(const Case&)>& fails) {
    EXPECT_TRUE(fails(start));
    return shrink(domain, start,
                  [&](const Case& test) { return !domain.refuse_shapes(test) && fails(test); });
  }

  Domain domain =
      make_domain("y = x", {{"m", 64}, {"n", 4096}}, {{"x", "[m, n]"}, {"y", "[m, n]"}});
  Case start;
};

TEST_F(Shrink, FindsTheLeastSizeWhenFailureIsNotMonotonic) {
  const Case result = shrunk(
      [](const Case& test) { return test.dims.at("n") % 100 == 1 && test.dims.at("n") > 1; });
  EXPECT_EQ(describe(result.dims), "m=1, n=101");
  EXPECT_EQ(result.tensors.at("x").tensor, Tensor::zeros(DType::f32, {1, 101}));
  EXPECT_EQ(result.tensors.at("x").layout, (Layout{0, {101, 1}}));
}

TEST_F(Shrink, KeepsOnlyTheStartThatMatters) {
  const Case result =
      shrunk([](const Case& test) { return test.tensors.at("x").layout.start % 4 != 0; });
  EXPECT_EQ(result.tensors.at("x").layout.start, 1);
  EXPECT_EQ(result.tensors.at("y").layout.start, 0);
}

TEST_F(Shrink, TradesRowsForStride) {
  start.tensors.at("x").layout.strides[0] = 400'000'000;
  const Case result = shrunk([](const Case& test) {
    return (test.dims.at("m") - 1) * test.tensors.at("x").layout.strides[0] >= int64_t{1} << 31;
  });
  EXPECT_EQ(describe(result.dims), "m=2, n=1");
  EXPECT_EQ(result.tensors.at("x").layout.strides[0], int64_t{1} << 31);
}

TEST_F(Shrink, CutsBetweenSeveralElementsThatMatter) {
  for (const int64_t at : {0, 2, 150, 300}) start.tensors.at("x").tensor.set_value(at, 50);
  const Case result = shrunk([](const Case& test) {
    const Tensor& x = test.tensors.at("x").tensor;
    int count = 0;
    for (int64_t i = 0; i < x.size(); ++i) count += x.value(i) == 50 ? 1 : 0;
    return count == 4;
  });
  EXPECT_EQ(describe(result.dims), "m=1, n=4");
}

TEST_F(Shrink, BringsTogetherTwoElementsFarApart) {
  start.tensors.at("x").tensor.set_value(3 * 301 + 40, 1234.5);
  start.tensors.at("x").tensor.set_value(3 * 301 + 222, -777.25);
  const Case result = shrunk([](const Case& test) {
    const Tensor& x = test.tensors.at("x").tensor;
    double low = 0;
    double high = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      low = std::min(low, x.value(i));
      high = std::max(high, x.value(i));
    }
    return low < -500 && high > 500;
  });
  ASSERT_EQ(describe(result.dims), "m=1, n=2");
  EXPECT_EQ(result.tensors.at("x").tensor.value(0), 1000);
  EXPECT_EQ(result.tensors.at("x").tensor.value(1), -800);
}

}  // namespace
}  // namespace kerncheck
