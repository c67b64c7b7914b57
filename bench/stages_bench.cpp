// Where one case's time goes, for any target file:
//   kerncheck_bench kernels/softmax.toml 8 1024
// The numbers after the file are its dimensions, in order.

#include <benchmark/benchmark.h>

#include "fuzz/examiner.hpp"

namespace kerncheck {
namespace {

void measure(const char* file, const std::vector<uint64_t>& words) {
  const Examiner examiner(file, {.device = DeviceChoice::cpu});
  const auto draw = [&] {
    Choices choices(words);
    return examiner.generator().draw(choices);
  };
  const Case test = draw();
  const Outcome outcome = examiner.target().run(test, 1);
  if (outcome.defect) throw std::runtime_error(outcome.defect->summary);
  const Oracle oracle(examiner.domain().graph, find_contract(examiner.domain().contract));
  const std::map<std::string, std::function<void()>> stages{
      {"generate", [&] { benchmark::DoNotOptimize(draw()); }},
      {"execute", [&] { benchmark::DoNotOptimize(examiner.target().run(test, 1)); }},
      {"judge",
       [&] { benchmark::DoNotOptimize(oracle.judge(test, outcome.outputs, Rigor::screen)); }},
      {"judge_by_mpfr",
       [&] { benchmark::DoNotOptimize(oracle.judge(test, outcome.outputs, Rigor::mpfr)); }}};
  for (const auto& stage : stages) {
    benchmark::RegisterBenchmark(stage.first.c_str(), [&stage](benchmark::State& state) {
      while (state.KeepRunning()) stage.second();
    })->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace kerncheck

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    if (argc < 2) throw std::runtime_error("usage: kerncheck_bench TARGET [DIMENSION...]");
    std::vector<uint64_t> words;
    for (int i = 2; i < argc; ++i) words.push_back(std::stoull(argv[i]));
    kerncheck::measure(argv[1], words);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
