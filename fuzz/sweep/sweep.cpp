#include "fuzz/sweep/sweep.hpp"

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <list>

#include "core/results/codec.hpp"
#include "core/util/text.hpp"
#include "fuzz/kernels/triage.hpp"
#include "fuzz/search/interrupt.hpp"
#include "fuzz/sweep/sweep_screen.hpp"
#include "targets/process/child_process.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kStretch = 1 << 16;
constexpr auto kStuck = 5s;

// What a child is doing, where the parent can still see it after a crash or during a hang.
struct alignas(64) Progress {
  std::atomic<uint64_t> input, done;
  std::atomic<bool> is_calling;
};

// Sends its coverage, and then the first input that is wrong, if any.
void sweep_share(const KernelRunner& runner, const DirectCall& direct, uint64_t share,
                 uint64_t shares, Progress& progress, const Channel& parent) {
  const DTypeInfo& type = info(runner.domain().tensors[0].dtype);
  const auto call = direct.load();
  const uint64_t count = uint64_t{1} << type.bits;
  SweepScreen screen(runner.domain().graph, type, runner.contract());
  std::vector<uint32_t> results(std::min(kStretch, count));
  for (uint64_t first = share * kStretch; first < count; first += shares * kStretch) {
    progress.is_calling = true;
    for (uint64_t input = first; uint32_t& result : results) {
      progress.input.store(input, std::memory_order_relaxed);
      result = call(input++) & (count - 1);
    }
    progress.is_calling = false;
    screen.take(first, results);
    progress.done += results.size();
  }
  parent.send('C', pack(Coverage{.outputs = {{"y", screen.stats()}}}));
  parent.send('W', screen.first_wrong() ? std::to_string(*screen.first_wrong()) : "");
}

// Returns the input at which the child went wrong, crashed or got stuck, if it did.
std::optional<uint64_t> await(const ChildProcess& child, const Progress& progress,
                              TargetResult& result, const std::function<void()>& tick) {
  auto moved = Clock::now();
  for (uint64_t seen = 0; !child.wait(100ms) && !interrupted(); tick()) {
    if (std::exchange(seen, progress.input) != progress.input || !progress.is_calling)
      moved = Clock::now();
    if (Clock::now() - moved > kStuck) return progress.input;
  }
  if (interrupted()) return std::nullopt;
  const auto stats = child.receive();
  if (!stats) return progress.input;
  result.coverage.outputs["y"].merge(unpack<Coverage>(stats->body).outputs.at("y"));
  const std::string wrong = child.receive().value().body;
  return wrong.empty() ? std::nullopt : std::optional(std::stoull(wrong));
}

void report(KernelRunner& runner, const DirectCall& direct, uint64_t input, TargetResult& result,
            const SearchListener& listener) {
  Case test = runner.domain().skeleton({});
  Tensor& x = test.tensors.at("x").tensor;
  (x = Tensor::zeros(x.dtype, {})).set_bits(0, input);
  const std::optional<Defect> defect = runner.confirm(test);
  if (!defect) {
    result.doubts.push_back(
        fmt::format("the input {} went wrong once, but not when it was run again",
                    format_value(x.value(0), x.dtype)));
    return;
  }
  const Finding raw = runner.finding(*defect, test, {});
  Finding finding = triage(runner, raw).value_or(raw);
  runner.find_contract_met(finding, test);
  if (finding.defect.hint.empty() && x.dtype != DType::f32)
    finding.defect.hint = "it was called as " + direct.signature;
  listener.on_finding(result.findings.emplace_back(std::move(finding)));
}

}  // namespace

TargetResult sweep(KernelRunner& runner, const DirectCall& direct, size_t shares,
                   const SearchListener& listener) {
  TargetResult result = runner.blank_result();
  result.engine = "sweep";
  const SignalGuard guard;
  const auto start = Clock::now();

  const size_t bytes = shares * sizeof(Progress);
  const std::shared_ptr<void> shared(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
      [bytes](void* region) { munmap(region, bytes); });
  const std::span progress(static_cast<Progress*>(shared.get()), shares);
  const auto tick = [&] {
    result.coverage.cases = 0;
    for (const Progress& one : progress) result.coverage.cases += static_cast<int64_t>(one.done);
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    listener.on_progress(result);
  };
  std::list<ChildProcess> children;
  for (size_t share = 0; share < shares; ++share) {
    children.emplace_back([&](const Channel& parent) {
      sweep_share(runner, direct, share, shares, progress[share], parent);
    });
  }
  std::optional<uint64_t> wrong;
  for (size_t share = 0; !children.empty(); children.pop_front()) {
    if (const auto input = await(children.front(), progress[share++], result, tick); input)
      wrong = std::min(*input, wrong.value_or(*input));
  }
  if (wrong) report(runner, direct, *wrong, result, listener);
  tick();
  result.is_unfinished = interrupted();
  return result;
}

}  // namespace kerncheck
