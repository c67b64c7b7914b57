// The contracts against the executor's tensor cores, which follow measurements on hardware.

#include <gtest/gtest.h>

#include <memory>

#include "core/util/random.hpp"
#include "ptx/instructions/tensor_core.hpp"
#include "tests/support/judging.hpp"

namespace kerncheck {
namespace {

constexpr int kSide = 8;
constexpr int kDepth = 32;

// Mostly zeros, with as many subnormals as normals, and few bits set.
Tensor awkward(const Shape& shape, DType dtype, Random& random) {
  const FloatFormat& format = *info(dtype).format;
  Tensor tensor = Tensor::zeros(dtype, shape);
  const int64_t sparseness = 1 + random.below(4);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!random.one_in(sparseness)) continue;
    const double size = random.one_in(2)
                            ? format.ulp(0) * static_cast<double>(1 + random.below(3))
                            : format.min_normal() *
                                  std::ldexp(1 + 0x1p-10 * static_cast<double>(random.below(1024)),
                                             static_cast<int>(random.skewed_below(12)));
    tensor.set_value(i, random.one_in(2) ? size : -size);
  }
  return tensor;
}

// How many of 300 products fail the contract.
int refusals(const std::string& spec, DType dtype, ptx::TensorCores device, const char* contract,
             double scale = 1) {
  const auto matrices = std::make_unique<ptx::Matrices>(kSide, kSide, kDepth);
  const FloatFormat* format = info(dtype).format;
  Random random(1);
  int count = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const Tensor a = awkward({kSide, kDepth}, dtype, random);
    const Tensor b = awkward({kDepth, kSide}, dtype, random);
    for (int i = 0; i < kSide * kDepth; ++i) {
      matrices->a[i] = a.value(i);
      matrices->b[i] = b.value(i);
    }
    matrices->c = {};
    ptx::multiply_add(*matrices, {format, format, &kF32, &kF32}, device);
    Tensor y = Tensor::zeros(DType::f32, {kSide, kSide});
    for (int i = 0; i < y.size(); ++i) y.set_value(i, scale * matrices->c[i]);
    count += verdict_on(spec, {{"a", a}, {"b", b}, {"y", y}}, contract) == "ok" ? 0 : 1;
  }
  return count;
}

TEST(TensorCores, KeepStandardOnSubnormalHalves) {
  for (const auto device : {ptx::TensorCores::a100, ptx::TensorCores::h100}) {
    EXPECT_EQ(refusals("y = a @ b", DType::f16, device, "standard"), 0);
    EXPECT_EQ(refusals("y = qmatmul(a, b, a_scale=1024)", DType::f16, device, "standard", 1024), 0);
  }
  EXPECT_EQ(refusals("y = a @ b", DType::f16, ptx::TensorCores::a100, "standard", 1.001), 300);
}

TEST(TensorCores, KeepOnlyFastOnBytes) {
  const auto ada = ptx::TensorCores::ada;
  for (const DType dtype : {DType::f8e4m3fn, DType::f8e5m2}) {
    EXPECT_EQ(refusals("y = a @ b", dtype, ada, "fast"), 0);
    EXPECT_EQ(refusals("y = qmatmul(a, b, b_scale=64)", dtype, ada, "fast", 64), 0);
    EXPECT_EQ(refusals("y = a @ b", dtype, ptx::TensorCores::h100, "standard"), 0);
    EXPECT_GT(refusals("y = a @ b", dtype, ada, "standard"), 0);
    EXPECT_EQ(refusals("y = a @ b", dtype, ada, "fast", 1.1), 300);
  }
}

TEST(TensorCores, GiveNoLeaveToFlushASubnormalHalf) {
  const auto verdict = [](double y) {
    return verdict_on("y = a @ b", {{"a", make_tensor({1, 1}, {0x1p-24}, DType::f16)},
                                    {"b", make_tensor({1, 1}, {3}, DType::f16)},
                                    {"y", make_tensor({1, 1}, {y})}});
  };
  EXPECT_EQ(verdict(0x3p-24), "ok");
  EXPECT_NE(verdict(0), "ok");
}

}  // namespace
}  // namespace kerncheck
