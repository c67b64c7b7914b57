#include "generators/cases.hpp"
#include "oracle/route.hpp"
#include "oracle/sketches/sieve.hpp"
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

// x and z are [b, m, n], w is [n, n], v is [b, n, n], g and h are [n], and s is a scalar.
Domain sketched_domain(const std::string& spec, uint64_t seed) {
  return make_domain("y = " + spec, {{"b", 2}, {"m", 6}, {"n", 19}},
                     {{"x", "[b, m, n]"},
                      {"z", "[b, m, n]"},
                      {"w", "[n, n]"},
                      {"v", "[b, n, n]"},
                      {"g", "[n]"},
                      {"h", "[n]"},
                      {"s", "[]"},
                      {"y", "[b, m, n]"}},
                     std::array{DType::f32, DType::f32, DType::f16, DType::bf16}[seed % 4]);
}

// SKETCH_CASES asks for more.
uint64_t sketch_cases() {
  const char* asked = std::getenv("SKETCH_CASES");
  return asked ? std::stoull(asked) : 300;
}

class Sketches : public testing::TestWithParam<const char*> {};

// Values at the ends of each interval, and just past them, must get MPFR's verdict. The counts must
// be MPFR's too, and the sketch must not get there by leaving all to the rules.
TEST_P(Sketches, AcceptOnlyWhatMpfrDoes) {
  int64_t right = 0, accepted = 0, miscounted = 0;
  for (uint64_t seed = 0; seed < sketch_cases(); ++seed) {
    SCOPED_TRACE(seed);
    const Domain domain = sketched_domain(GetParam(), seed);
    const Case test = drawn_case(domain, seed);
    const Contract& contract = find_contract("standard");
    const std::vector<Acceptance> truth = Oracle(domain.graph, contract).acceptances(test, "y");
    const Binding binding = bind(domain.graph, test);
    const oracle::Problem problem{domain.graph, binding, test};
    const Arithmetic rules = oracle::arithmetic_for(problem, "y", contract);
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
      const auto sketch =
          oracle::Sketch::of(problem, domain.graph.outputs.at("y"), rules, kDefaultMemory);
      ASSERT_TRUE(sketch);
      oracle::Verdicts sifted("y", got, ""), expected("y", got, "");
      std::vector<bool> is_left(got.size());
      oracle::sieve(*sketch, got, rules, false, sifted, [&](int64_t i) {
        is_left[i] = true;
        sifted.add(truth[i], true);
      });
      for (int64_t i = 0; i < got.size(); ++i) {
        const bool holds = truth[i].accepts(got.value(i));
        ASSERT_TRUE(holds || is_left[i]) << i << ": " << got.value(i);
        expected.add(truth[i], true);
        right += holds ? 1 : 0;
        accepted += is_left[i] ? 0 : 1;
      }
      ASSERT_EQ(sifted.stats.elements, got.size());
      ASSERT_EQ(sifted.stats.unconstrained, expected.stats.unconstrained);
      ASSERT_LE(sifted.stats.discerning, expected.stats.discerning);
      ASSERT_LE(sifted.stats.pinned, expected.stats.pinned);
      miscounted += expected.stats.discerning - sifted.stats.discerning + expected.stats.pinned -
                    sifted.stats.pinned;
    }
  }
  EXPECT_GT(accepted, right / 2);
  EXPECT_LT(miscounted, right / 100);
}

TEST_P(Sketches, MeasureAsTheRulesDo) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const Domain domain = sketched_domain(GetParam(), seed);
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

INSTANTIATE_TEST_SUITE_P(Specs, Sketches,
                         testing::Values("exp(x)", "x + z", "s - x", "x * z", "softmax(x)",
                                         "layernorm(x)", "layernorm(x, g, h, eps=0)",
                                         "layernorm(x, g, h)", "rmsnorm(x, g)", "matmul(x, w)",
                                         "g + matmul(x, v)"));

TEST(QuickExp, IsAsCloseAsItSays) {
  for (int step = -300'000; step <= 300'000; step += 7) {
    const double x = step / 1000.0;
    ASSERT_NEAR(oracle::quick_exp(x) / std::exp(x), 1, 0x1p-50) << x;
  }
}

}  // namespace
}  // namespace kerncheck
