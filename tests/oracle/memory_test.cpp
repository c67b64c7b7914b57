#include <gmock/gmock.h>
#include <malloc.h>

#include "core/util/error.hpp"
#include "generators/cases.hpp"
#include "oracle/intervals/evaluator.hpp"
#include "oracle/intervals/node_types.hpp"
#include "tests/support/domains.hpp"

namespace kerncheck {
namespace {

using oracle::Ball;

struct Evaluation {
  std::vector<double> ends;
  size_t most_bytes = 0;
};

Evaluation evaluate(const std::string& spec, double memory) {
  const Domain domain = make_domain("y = " + spec, {}, {{"x", "[96, 96]"}, {"y", "[96, 96]"}});
  Choices zeros({});
  const Case test = CaseGenerator(domain, [](const Case&) { return std::nullopt; }).draw(zeros);
  const ShapeBinding binding = bind(domain.graph, test);
  const oracle::BoundGraph bound{domain.graph, binding, test};
  const ErrorModel model = oracle::error_model_for(bound, "y", find_contract("standard"));
  Evaluation result{std::vector<double>(96 * 96)};
  const size_t before = mallinfo2().uordblks;
  oracle::Evaluator<Ball> evaluator(bound, model, memory);
  for (int64_t i = 0; double& end : result.ends) {
    end = evaluator.values(domain.graph.outputs.at("y")).range(i++).high.value;
    if (i % 96 == 0)
      result.most_bytes =
          std::max(result.most_bytes, std::max(mallinfo2().uordblks, before) - before);
  }
  return result;
}

TEST(Memory, BoundsWhatIsHeldAndChangesNoResult) {
  constexpr double kBudget = 1 << 20;
  for (const char* spec : {"softmax(x * 2 + x) * x - 1", "cumsum(x * x)[::-1] * 3 + 1",
                           "exp(x[:, :8]) @ x[:8] + exp(x)"}) {
    const Evaluation bounded = evaluate(spec, kBudget);
    const Evaluation free = evaluate(spec, 1e9);
    EXPECT_EQ(bounded.ends, free.ends) << spec;
#ifndef __SANITIZE_ADDRESS__  // Its allocator does not count.
    EXPECT_LT(bounded.most_bytes, kBudget / 4) << spec;
    EXPECT_GT(free.most_bytes, kBudget) << spec;
#endif
  }
}

TEST(Memory, SaysSoIfOneRowDoesNotFit) {
  EXPECT_THAT([] { evaluate("reshape(softmax(reshape(x, shape=[-1])), shape=[96, 96])", 1 << 20); },
              testing::ThrowsMessage<Unsupported>(testing::HasSubstr("raise --memory")));
}

}  // namespace
}  // namespace kerncheck
