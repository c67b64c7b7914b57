#include "fuzz/sweep.hpp"

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <list>
#include <thread>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "fuzz/sweep_screen.hpp"
#include "fuzz/triage.hpp"
#include "targets/native/native_target.hpp"
#include "targets/process.hpp"
#include "targets/toml_value.hpp"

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

// An f16 lies in the low half of a float's register.
uint32_t call(void* function, bool as_float, uint32_t bits) {
  if (!as_float) return reinterpret_cast<uint32_t (*)(uint32_t)>(function)(bits);
  return std::bit_cast<uint32_t>(
      reinterpret_cast<float (*)(float)>(function)(std::bit_cast<float>(bits)));
}

// Sends its coverage, and then the first input that is wrong, if any.
void sweep_share(const Examiner& examiner, uint64_t share, uint64_t shares, Progress& progress,
                 const Channel& parent) {
  const NativeSection& section = *examiner.target().file().native;
  const DTypeInfo& type = info(examiner.domain().tensors[0].dtype);
  void* function = native::load_function(section);
  const bool as_float = !section.signature.starts_with("uint");
  const uint64_t count = uint64_t{1} << type.bits;
  SweepScreen screen(examiner.domain().graph, type,
                     find_contract(examiner.blank_result().contract));
  std::vector<uint32_t> results(std::min(kStretch, count));
  for (uint64_t first = share * kStretch; first < count; first += shares * kStretch) {
    progress.is_calling = true;
    for (uint64_t input = first; uint32_t& result : results) {
      progress.input.store(input, std::memory_order_relaxed);
      result = call(function, as_float, input++) & (count - 1);
    }
    progress.is_calling = false;
    screen.take(first, results);
    progress.done += results.size();
  }
  parent.send('C', pack(Coverage{.outputs = {{"y", screen.stats()}}}));
  parent.send('W', screen.first_wrong() ? std::to_string(*screen.first_wrong()) : "");
}

// Returns the input at which the child went wrong, crashed or got stuck, if it did.
std::optional<uint64_t> await(const Child& child, const Progress& progress, TargetResult& result,
                              const std::function<void()>& tick) {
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

void report(Examiner& examiner, uint64_t input, TargetResult& result, const Listener& listener) {
  Case test = examiner.domain().skeleton({});
  Tensor& x = test.tensors.at("x").tensor;
  (x = Tensor::zeros(x.dtype, {})).set_bits(0, input);
  const std::optional<Defect> defect = examiner.confirm(test);
  if (!defect) {
    result.doubts.push_back(
        fmt::format("the input {} went wrong once, but not when it was run again",
                    format_value(x.value(0), x.dtype)));
    return;
  }
  const Finding raw = examiner.finding(*defect, test, {});
  Finding finding = triage(examiner, raw, interrupted).value_or(raw);
  examiner.find_contract_met(finding, test);
  if (finding.defect.hint.empty() && x.dtype != DType::f32)
    finding.defect.hint = "it was called as " + examiner.target().file().native->signature;
  listener.on_finding(result.findings.emplace_back(std::move(finding)));
}

}  // namespace

std::pair<std::string, std::string> describe_unary(const Unary& unary) {
  const size_t colon = unary.function.rfind(':');
  if (colon == std::string::npos || !is_identifier(unary.function.substr(colon + 1))) {
    throw InputError("expected LIBRARY:SYMBOL, as in libm.so.6:expf, not '{}'", unary.function);
  }
  std::string library = unary.function.substr(0, colon);
  if (library.find('/') != std::string::npos || std::filesystem::exists(library))
    library = std::filesystem::absolute(library);
  const std::string symbol = unary.function.substr(colon + 1);
  const DTypeInfo& type = info(parse_dtype(unary.dtype));
  if (!type.format || type.bits > 32 || type.bits < 8)
    throw InputError("sweep takes a floating-point dtype of 8 to 32 bits, not {}", type.name);
  std::string in_c = fmt::format("uint{}_t", type.bits);
  if (type.dtype == DType::f32) in_c = "float";
  if (type.dtype == DType::f16 && !unary.as_bits) in_c = "_Float16";
  return {fmt::format("spec = {0}\n\n[tensors]\nx = {{ dtype = \"{1}\", shape = [] }}\ny = {{ "
                      "dtype = \"{1}\", shape = [] }}\n\n"
                      "[native]\nlibrary = {2}\nfunction = \"{3}\"\nsignature = \"{4} "
                      "({4})\"\nargs = [\"x\"]\nreturns = \"y\"\n",
                      in_quotes("y = " + unary.op + (is_identifier(unary.op) ? "(x)" : "")),
                      type.name, in_quotes(library), symbol, in_c),
          symbol};
}

TargetResult sweep(Examiner& examiner, const Listener& listener) {
  TargetResult result = examiner.blank_result();
  result.engine = "sweep";
  const SignalGuard guard;
  const auto start = Clock::now();
  const size_t shares = std::max(std::thread::hardware_concurrency(), 1U);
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
  std::list<Child> children;
  for (size_t share = 0; share < shares; ++share) {
    children.emplace_back([&](const Channel& parent) {
      sweep_share(examiner, share, shares, progress[share], parent);
    });
  }
  std::optional<uint64_t> wrong;
  for (size_t share = 0; !children.empty(); children.pop_front()) {
    if (const auto input = await(children.front(), progress[share++], result, tick);
        input && !wrong)
      wrong = input;
  }
  if (wrong) report(examiner, *wrong, result, listener);
  tick();
  result.is_unfinished = interrupted();
  return result;
}

}  // namespace kerncheck
