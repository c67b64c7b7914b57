// Where the time goes, for any target file:
//   kerncheck_bench kernels/softmax.toml 8 1024   each stage of one case, with these dimensions
//   kerncheck_bench kernels/softmax.toml          the kernel's share of a search
//   kerncheck_bench                               the loops of loops_bench.cpp

#include <benchmark/benchmark.h>
#include <malloc.h>

#include <fstream>

#include "fuzz/kernels/kernel_search.hpp"

namespace kerncheck {
namespace {

constexpr double kSearchSeconds = 3;

double status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

// By how much the process grows at most while it runs `stage`.
double growth(const std::function<void()>& stage) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;  // Resets the peak.
  const double before = status_bytes("VmRSS:");
  stage();
  return status_bytes("VmHWM:") - before;
}

void measure_stages(const KernelRunner& runner, const Words& dims) {
  const Oracle oracle(runner.domain().graph, find_contract(runner.domain().contract));
  Case test;
  Outcome outcome;
  const auto generate = [&] {
    Choices choices(dims);
    test = runner.generator().draw(choices);
  };
  const auto execute = [&] {
    outcome = runner.target().run(test, 1);
    if (outcome.defect) throw std::runtime_error(outcome.defect->summary);
  };
  const auto judge = [&] {
    if (oracle.judge(test, outcome.outputs, Rigor::screen).mismatch)
      throw std::runtime_error("the kernel's result is wrong");
  };
  using Stage = std::pair<const char*, std::function<void()>>;
  for (const Stage& stage : {Stage{"generate", generate}, {"execute", execute}, {"judge", judge}}) {
    const double bytes = growth(stage.second);
    benchmark::RegisterBenchmark(stage.first, [=](benchmark::State& state) {
      while (state.KeepRunning()) stage.second();
      state.counters["bytes"] = bytes;
    })->Unit(benchmark::kMicrosecond);
  }
  for (size_t i = 0; i < std::min(dims.size(), runner.domain().dims.size()); ++i) {
    const std::string& name = runner.domain().dims[i].name;
    if (test.dims.at(name) != static_cast<int64_t>(dims[i]))
      throw std::runtime_error("the target file does not allow that value of " + name);
  }
  benchmark::RunSpecifiedBenchmarks();
}

void measure_search(KernelRunner& runner) {
  const SearchPlan plan{.engine = &kLibFuzzerEngine, .seed = 1, .seconds = kSearchSeconds};
  const SearchListener listener{.on_end = [&](const InputError* error) {
    if (error) return;
    std::printf("{\"kernel_share\": %.3f}\n", runner.seconds_in_target() / kSearchSeconds);
    std::fflush(stdout);
    std::_Exit(0);
  }};
  runner.make_search(plan, listener)->run();
}

}  // namespace
}  // namespace kerncheck

int main(int argc, char** argv) {
  using namespace kerncheck;
  benchmark::Initialize(&argc, argv);
  try {
    if (argc == 1) return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 2;
    benchmark::ClearRegisteredBenchmarks();
    KernelRunner runner(argv[1], {.device = DeviceChoice::cpu});
    Words dims;
    for (int i = 2; i < argc; ++i) dims.push_back(std::stoull(argv[i]));
    dims.empty() ? measure_search(runner) : measure_stages(runner, dims);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
