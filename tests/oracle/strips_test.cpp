#include "generators/cases.hpp"
#include "oracle/intervals/elementwise.hpp"
#include "oracle/intervals/in_registers.hpp"
#include "oracle/intervals/node_types.hpp"
#include "oracle/strips/screen.hpp"
#include "oracle/strips/strip_evaluator.hpp"
#include "tests/support/domains.hpp"
#include "tests/support/property.hpp"

namespace kerncheck {
namespace {

Case drawn_case(const Domain& domain, uint64_t seed) {
  Random random(seed);
  const CaseGenerator generator(domain, [](const Case&) { return std::nullopt; });
  Choices choices(random.words(generator.length()));
  return generator.draw(choices);
}

// x and z are [b, m, n], w is [n, n], v is [b, n, n], g and h are [n], and s is a scalar. Rows are
// shorter than a strip, or end within their second one.
Domain strip_domain(const std::string& spec, uint64_t seed) {
  Domain domain =
      make_domain("y = " + spec, {{"b", 2}, {"m", 3}, {"n", seed % 5 == 0 ? 70 : 19}},
                  {{"x", "[b, m, n]"},
                   {"z", "[b, m, n]"},
                   {"w", "[n, n]"},
                   {"v", "[b, n, n]"},
                   {"g", "[n]"},
                   {"h", "[n]"},
                   {"s", "[]"},
                   {"y", "[b, m, n]"}},
                  std::array{DType::f32, DType::f32, DType::f16, DType::bf16}[seed % 4]);
  domain.dims.back().low = SyntaxNode::of(int64_t{seed % 5 == 0 ? 65 : 14});
  return domain;
}

// STRIP_CASES asks for more.
uint64_t strip_cases() {
  const char* asked = std::getenv("STRIP_CASES");
  return asked ? std::stoull(asked) : 60;
}

class Strips : public testing::TestWithParam<const char*> {};

// Values at the ends of each interval, and just past them, must get MPFR's verdict. The counts must
// be MPFR's too, and the strips must not get there by leaving all to single elements.
TEST_P(Strips, AcceptOnlyWhatMpfrDoes) {
  int64_t right = 0, accepted = 0, miscounted = 0;
  for (uint64_t seed = 0; seed < strip_cases(); ++seed) {
    SCOPED_TRACE(seed);
    const Domain domain = strip_domain(GetParam(), seed);
    const Case test = drawn_case(domain, seed);
    const Contract& contract = all_contracts()[1 + seed % 3];
    const std::vector<Acceptance> truth = Oracle(domain.graph, contract).acceptances(test, "y");
    const ShapeBinding binding = bind(domain.graph, test);
    const oracle::BoundGraph bound{domain.graph, binding, test};
    const ErrorModel model = oracle::error_model_for(bound, "y", contract);
    const Tensor& declared = test.tensors.at("y").tensor;
    const FloatFormat& format = *info(declared.dtype).format;
    for (const int probe : {-2, -1, 1, 2}) {
      Tensor got = Tensor::zeros(declared.dtype, declared.shape);
      for (int64_t i = 0; i < got.size(); ++i) {
        const double end = probe < 0 ? truth[i].low : truth[i].high;
        const double past = format.round(std::nextafter(end, probe * HUGE_VAL),
                                         probe < 0 ? Rounding::down : Rounding::up);
        got.set_value(i, std::abs(probe) == 1 ? end : past);
      }
      oracle::StripEvaluator evaluator(bound, model, kDefaultMemory);
      oracle::OutputVerdict screened("y", got, ""), expected("y", got, "");
      std::vector<bool> is_left(got.size());
      oracle::screen_output(evaluator.strips(domain.graph.outputs.at("y")), nullptr, got, screened,
                            [&](int64_t i) {
                              is_left[i] = true;
                              screened.add(truth[i], true);
                            });
      for (int64_t i = 0; i < got.size(); ++i) {
        const bool holds = truth[i].accepts(got.value(i));
        ASSERT_TRUE(holds || is_left[i]) << i << ": " << got.value(i);
        expected.add(truth[i], true);
        right += holds ? 1 : 0;
        accepted += is_left[i] ? 0 : 1;
      }
      ASSERT_EQ(screened.stats.elements, got.size());
      ASSERT_EQ(screened.stats.unconstrained, expected.stats.unconstrained);

      miscounted += std::abs(expected.stats.discerning - screened.stats.discerning) +
                    std::abs(expected.stats.pinned - screened.stats.pinned);
    }
  }
  EXPECT_GT(accepted, right / 3);
  EXPECT_LT(miscounted, right / 100);
}

TEST_P(Strips, MeasureAsMpfrDoes) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Domain domain = strip_domain(GetParam(), seed);
    Case test = drawn_case(domain, seed);
    Random random(seed);
    for (auto& [name, slice] : test.tensors) {
      for (int64_t i = 0; name != "y" && !slice.tensor.bytes.empty() && i < slice.tensor.size();
           ++i)
        slice.tensor.set_value(i, random.normal());
    }
    const Oracle oracle(domain.graph, find_contract("standard"));
    const Tensor& declared = test.tensors.at("y").tensor;
    Tensor got = Tensor::zeros(declared.dtype, declared.shape);
    for (int64_t i = 0; const Acceptance& accepted : oracle.acceptances(test, "y"))
      got.set_value(i++, accepted.high);
    const auto ulp = [&](Rigor rigor) {
      return oracle.judge(test, {{"y", got}}, rigor, true).outputs.at("y").ulp();
    };
    const UlpStats quick = ulp(Rigor::screen), sure = ulp(Rigor::mpfr);
    EXPECT_EQ(quick.errors.count(), sure.errors.count()) << seed;
    EXPECT_NEAR(quick.max, sure.max, 1e-4 * (1 + sure.max)) << seed;
    EXPECT_NEAR(quick.bias(), sure.bias(), 1e-4 * (1 + sure.max)) << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Specs, Strips,
    testing::Values("exp(x)", "x + z", "s - x", "x * z", "s * x + z", "x * (z + g) / h",
                    "silu(x) * z[:, ::-1]", "gelu(x) + tanh(z)", "log(abs(x)) - sqrt(square(z))",
                    "clamp(x, g, relu(z))", "where(x < z, x * x, g)", "cast(x * z, to=bf16) + g",
                    "softmax(x)", "softmax(x * s, axis=1)", "log_softmax(x)", "layernorm(x)",
                    "layernorm(x, g, h, eps=0)", "layernorm(x + z, g, h)", "rmsnorm(x, g)",
                    "x / sum(z * z, keepdims=true)", "x - mean(x, keepdims=true)",
                    "x - max(x, keepdims=true)", "matmul(x, w)", "g + matmul(x, v)",
                    "matmul(x + z, transpose(w)) * s", "matmul(relu(matmul(x, w)), v)",
                    "cumsum(x * z) + g", "sort(x + z) * s"));

// Points and intervals of every size, with zeros, whole numbers and lanes that are left out.
oracle::Range<oracle::Strip> any_ranges(Random& random) {
  oracle::Range<oracle::Strip> ranges;
  const int spread = std::array{2, 30, 300}[random.below(3)];
  for (int64_t lane = 0; lane < oracle::Strip::kLanes; ++lane) {
    const double size = std::ldexp(random.normal(), random.below(spread) - spread / 2);
    const double low = random.one_in(20) ? NAN : random.one_in(3) ? std::round(size) : size;
    ranges.low[lane] = low;
    ranges.high[lane] = low + (random.one_in(2) ? 0 : std::abs(size) * random.uniform());
  }
  return ranges;
}

TEST(Strip, RulesGiveTheSameRangesInRegisters) {
  using namespace oracle;
  Random random(3);
  int64_t bounded = 0;
  for (int trial = 0; trial < 900; ++trial) {
    const ErrorModel model =
        ErrorModel::for_floats(all_contracts()[trial % all_contracts().size()],
                               *std::array{&kF32, &kF16, &kBf16}[trial % 3], false);
    const Range<Strip> a = any_ranges(random), b = any_ranges(random), c = any_ranges(random);
    const auto expect_same = [&](const auto& rule) {
      const Range<Strip> whole = rule(a, b, c), in_parts = in_registers<Strip>(rule, a, b, c);
      for (int64_t lane = 0; lane < Strip::kLanes; ++lane) {
        const auto ends = [lane](const Range<Strip>& range) {
          return std::isnan(range.high[lane] - range.low[lane])
                     ? std::nullopt
                     : std::optional(std::pair(range.low[lane], range.high[lane]));
        };
        ASSERT_EQ(ends(in_parts), ends(whole)) << trial << ", lane " << lane;
        bounded += ends(whole) ? 1 : 0;
      }
    };
    expect_same([&]<class N>(const Range<N>& x, const Range<N>& y, const Range<N>& z) {
      return Elementwise<N>::biased(Elementwise<N>::times(model, x, y, y).to_range(model), z,
                                    model);
    });
    expect_same([&]<class N>(const Range<N>& x, const Range<N>& y, const Range<N>& z) {
      OpenSum<N> sum{.accumulates = trial % 2 == 0, .regroups = trial % 5 == 0};
      for (const Range<N>* term : {&x, &y, &z}) sum.add(OpenSum<N>::of(*term));
      return sum.to_range(model);
    });
  }
  EXPECT_GT(bounded, 900 * Strip::kLanes);
}

TEST(Strip, ExpIsWithinFourRoundings) {
  for (int step = -300'000; step <= 300'000; step += 7) {
    const double x = step / 1000.0;
    ASSERT_NEAR(apply(oracle::Function::exp, oracle::Strip(x))[63] / std::exp(x), 1, 0x1p-50) << x;
  }
}

}  // namespace
}  // namespace kerncheck
