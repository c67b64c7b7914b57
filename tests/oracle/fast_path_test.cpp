#include "generators/cases.hpp"
#include "oracle/judge/oracle.hpp"
#include "tests/support/domains.hpp"
#include "tests/support/property.hpp"

namespace kerncheck {
namespace {

// Every op, and some chains. x is [m, n], w is [n, n] and g is [n].
const std::vector<std::string> kSpecs{
    "x + g",
    "x - g + 0.1",
    "-x * g",
    "x / g",
    "x * g * x / 3",
    "reciprocal(x)",
    "maximum(x, g)",
    "minimum(x, g)",
    "clamp(x, -1, 2)",
    "abs(x)",
    "square(x)",
    "sqrt(x)",
    "rsqrt(x)",
    "exp(x)",
    "exp2(x)",
    "expm1(x)",
    "log(x)",
    "log2(x)",
    "log1p(x)",
    "sin(x)",
    "cos(x)",
    "tanh(x)",
    "erf(x)",
    "relu(x)",
    "sigmoid(x)",
    "silu(x)",
    "gelu(x)",
    "gelu(x, approximate='tanh')",
    "cumsum(x)",
    "cumsum(x, axis=0, exclusive=true)",
    "x + sum(x, keepdims=true)",
    "x - mean(x, axis=0)",
    "x - max(x, keepdims=true)",
    "x * min(x, axis=0)",
    "softmax(x)",
    "softmax(x * g, axis=0)",
    "log_softmax(x)",
    "x - logsumexp(x, keepdims=true)",
    "layernorm(x, g, g)",
    "layernorm(x + g)",
    "rmsnorm(x, g)",
    "matmul(x, w)",
    "relu(softmax(x) @ (w * g) + g)",
    "copy(x) + transpose(w)[:1]",
    "pow(abs(x), g) + pow(x, 3)",
    "fmod(x, g)",
    "remainder(x * g, 3)",
    "floor_divide(x, g)",
    "floor(x) + ceil(g) + trunc(x * g) + sign(x)",
    "round(x * 3) + round(g, ties='away')",
    "where(logical_or(x < g, logical_not(x >= 1)), x, g)",
    "logical_and(x > g, x <= 2) + (x == g) + (x != 1)",
    "cast(x * g, to='bf16') + cast(x, to='f8e4m3fn', optional=true) + cast(g, to='i8')",
    "concat(x[:, 1:], x[:, :1]) * arange(stop=n)",
    "gather(x * g, argsort(g))",
    "take_along(x, argsort(x)) + 1",
    "scatter(x * g, argsort(g), x) + scatter_add(x, arange(stop=n), x)",
    "segment_sum(x, g > 0, segments=n)",
    "sum(stack(x * g, x)) + tile(x[:, :1] * 3, reps=[1, n]) + repeat(x[:1] * 3, count=m, axis=0)",
    "roll(x * g, shift=2) + pad(x * g, before=1, after=-1, value=0.1) + extend(g * g, after=2)[2:]",
    "dynamic_update(x * g, argmax(g), dynamic_slice(x * 3, argmin(g), size=1))",
    "write_slices(x * g, argmax(g), read_slices(x * 3, argmin(g), 0.1, size=[1]), size=[1])",
    "fake_quantize(x, scale=abs(g), zero_point=3, to='i8')",
    "sort(x * g) + topk(x, k=1)",
    "x + argmax(x, keepdims=true) + argmin(g) + argtopk(x * g, k=1)",
    "sum(w * g, accumulator='f16') + x",
    "conv(x[None], w[:1, :1][None] * broadcast(1, shape=[m, m, 1]))",
    "attention(x, w, transpose(w), causal=true)",
    "attention(x, w, w, g > 0, bias=g)",
    "dequantize(quantize(x, scale=abs(g), to='i8'), scale=g, zero_point=3)",
    "g + quantize(x, scale=scale_for(x, to='f8e4m3fn', block=4), block=4, to='f8e4m3fn')",
    "x * e8m0(mx_exponent(x, to='f4e2m1', keepdims=true))",
    "qmatmul(x, w, a_scale=0.3, b_scale=g)"};

// A value of the dtype at the edge of what is accepted, or just past it.
double probe(const Acceptance& accepted, const FloatFormat& format) {
  const double edge = *rc::gen::element(accepted.low, accepted.high);
  const int step = *rc::gen::element(0, 1, -1);
  if (std::isnan(edge)) return step == 0 ? edge : 0;
  return step == 0 ? edge
                   : format.round(std::nextafter(edge, step * HUGE_VAL),
                                  step > 0 ? Rounding::up : Rounding::down);
}

class FastPath : public testing::TestWithParam<const char*> {};

TEST_P(FastPath, DecidesAsMpfrDoes) {
  int64_t judged = 0;
  int64_t by_mpfr = 0;
  for (const std::string& spec : kSpecs) {
    SCOPED_TRACE(spec);
    check_property(40, [&] {
      const DType dtype = *rc::gen::element(DType::f32, DType::f32, DType::f16, DType::bf16);
      const Domain domain =
          make_domain("y = " + spec, {{"m", 2}, {"n", 6}},
                      {{"x", "[m, n]"}, {"w", "[n, n]"}, {"g", "[n]"}, {"y", "[m, n]"}}, dtype);
      Choices choices(*any_words(32));
      const Case test =
          CaseGenerator(domain, [](const Case&) { return std::nullopt; }).draw(choices);
      const Oracle oracle(domain.graph, find_contract(GetParam()));
      const std::vector<Acceptance> truth = oracle.acceptances(test, "y");
      Tensor got = Tensor::zeros(dtype, test.tensors.at("y").tensor.shape);
      int64_t wrong = 0;
      for (int64_t i = 0; i < got.size(); ++i) {
        got.set_value(i, probe(truth[i], *info(dtype).format));
        wrong += truth[i].accepts(got.value(i)) ? 0 : 1;
      }
      const Judgement fast = oracle.judge(test, {{"y", got}}, Rigor::screen);
      RC_ASSERT((fast.mismatch ? fast.mismatch->count : 0) == wrong);
      ++judged;
      by_mpfr += fast.used_mpfr ? 1 : 0;
    });
  }
  // Otherwise this would be comparing MPFR with itself.
  EXPECT_LT(by_mpfr, judged / 5);
}

INSTANTIATE_TEST_SUITE_P(Contracts, FastPath,
                         testing::Values("exact", "standard", "fast", "storage"),
                         [](const auto& row) { return row.param; });

TEST(FastPathSpecs, CoverEveryComputingOp) {
  for (const OpDef& op : all_ops()) {
    const auto uses = [&](const std::string& spec) {
      const Graph graph =
          make_domain("y = " + spec, {}, {{"x", "[]"}, {"w", "[]"}, {"g", "[]"}, {"y", "[]"}})
              .graph;
      return std::ranges::count(graph.nodes, &op, &Node::op) > 0;
    };
    EXPECT_TRUE(op.movement || std::ranges::any_of(kSpecs, uses)) << op.name;
  }
}

}  // namespace
}  // namespace kerncheck
