// Lets a program steer the virtual GPU that it runs on. python/kerncheck_guest/control.py describes
// each function.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

template <class Body>
void control(Body&& body) {
  status_of(body, AfterFault::works);
}

// The text lasts until this thread's next such call.
const char* keep_text(std::string text) {
  thread_local std::string kept;
  return (kept = std::move(text)).c_str();
}

}  // namespace

extern "C" {

void kerncheck_doubt(const char* text) {
  control([&](Gpu& gpu) { gpu.reporter.doubt(kCommandTarget, text); });
}

void kerncheck_explain_idleness(const char* text) {
  control([&](Gpu& gpu) { gpu.reporter.send({{"event", "idle"}, {"text", text}}); });
}

const char* kerncheck_take_findings() {
  std::string text;
  control([&](Gpu& gpu) {
    gpu.reporter.uphold();
    text = gpu.reporter.take_findings();
  });
  return keep_text(std::move(text));
}

void kerncheck_reset() {
  control([](Gpu& gpu) {
    gpu.fault = last_error() = cudaSuccess;
    gpu.streams.synchronize_all();
    gpu.reporter.trust_memory_again();
  });
}

void kerncheck_set_schedule(int64_t schedule) {
  control([&](Gpu& gpu) {
    gpu.launcher.schedule = schedule < 0 ? std::nullopt : std::optional<uint64_t>(schedule);
  });
}

void kerncheck_count_coverage(bool counts) {
  control([&](Gpu& gpu) {
    gpu.launcher.coverage = {std::vector<uint8_t>(counts ? kCoverageCounters : 0)};
  });
}

const char* kerncheck_read_coverage() {
  nlohmann::json counters = nlohmann::json::array(), comparisons = nlohmann::json::array();
  control([&](Gpu& gpu) {
    const CoverageFeedback& coverage = gpu.launcher.coverage;
    for (size_t i = 0; i < coverage.counters.size(); ++i) {
      if (coverage.counters[i] != 0) counters.push_back(i << 8 | coverage.counters[i]);
    }
    for (const auto& [value, wanted, is_equality] : coverage.comparisons)
      comparisons.push_back({value, wanted, is_equality});
  });
  return keep_text(nlohmann::json{{"counters", counters}, {"comparisons", comparisons}}.dump());
}

const char* kerncheck_hold(bool from_now_on) {
  std::string events;
  control([&](Gpu& gpu) {
    events = gpu.reporter.hold(from_now_on)
                 .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    if (from_now_on) gpu.memory.restart_numbering();
  });
  return keep_text(std::move(events));
}

void kerncheck_pass_on(const char* finding) {
  control([&](Gpu& gpu) {
    gpu.reporter.pass_on({{"event", "finding"}, {"finding", nlohmann::json::parse(finding)}});
  });
}

const char* kerncheck_sample(bool from_now_on) {
  SampledOutcome totals;
  control([&](Gpu& gpu) {
    if (gpu.launcher.sampler) totals = gpu.launcher.sampler->totals;
    gpu.launcher.sampler.reset();
    gpu.memory.giant_case.reset();
    if (!from_now_on) return;
    gpu.launcher.sampler.emplace(gpu.memory);
    gpu.memory.giant_case = Memory::GiantCase{{}};
  });
  return keep_text(nlohmann::json{
      {"blocks", totals.blocks}, {"steps", totals.steps}, {"overflow", totals.overflow}}
                       .dump());
}

void kerncheck_spoil_results(bool from_now_on) {
  control([&](Gpu& gpu) { gpu.launcher.spoils_results = from_now_on; });
}

void kerncheck_unguard_host() {
  control([](Gpu& gpu) { gpu.memory.host_guard.forget_all(); });
}

int kerncheck_launches() { return the_gpu().launcher.launches; }

double kerncheck_milliseconds() { return the_gpu().streams.milliseconds; }

}  // extern "C"
}  // namespace kerncheck::runtime
