#include "runtime/gpu/launcher.hpp"

#include <fnmatch.h>

#include <chrono>
#include <cstring>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/random.hpp"
#include "core/util/text.hpp"

namespace kerncheck::runtime {
namespace {

using Clock = std::chrono::steady_clock;

// Each executor holds on to the shadow memory of its latest launch.
constexpr size_t kMaxExecutors = 32;
constexpr double kMillisecondsPerByte = 1e-9;
// A GPU maps memory in pages of this size, so an access that strays by less may well go unnoticed.
constexpr uint64_t kGpuPageBytes = 2 << 20;

// Stops a launch only where a GPU is sure to.
class HardwareFaults : public ptx::Observer {
 public:
  void on_access(const ptx::Access& access) override {
    if ((access.address_bits & (access.alignment - 1)) != 0) stop(cudaErrorMisalignedAddress);
    if (access.outside == 0) return;
    if (!access.region) stop(cudaErrorIllegalAddress);
    const ptx::Region& region = *access.region;
    if (region.allocation && region.allocation->is_freed) return;
    if (access.address(ptx::first_lane(access.outside)) - region.address + kGpuPageBytes >
        region.span_bytes() + 2 * kGpuPageBytes)
      stop(cudaErrorIllegalAddress);
  }
  void on_trap(const ptx::Instruction& op, const ptx::Warp& /*warp*/, int /*lane*/,
               const std::string& /*why*/) override {
    stop(op.inputs > 0 && !op.is_system_call ? cudaErrorAssert : cudaErrorLaunchFailure);
  }
  void on_misuse(const ptx::Instruction& /*op*/, const ptx::Warp& /*warp*/, int /*lane*/,
                 const std::string& /*why*/) override {
    stop(cudaErrorLaunchFailure);
  }
  void on_deadlock(const ptx::Block& /*block*/) override { stop(cudaErrorLaunchTimeout); }
  void on_stall(const ptx::Block& /*block*/, uint64_t /*steps*/) override {
    stop(cudaErrorLaunchTimeout);
  }

  cudaError_t error = cudaSuccess;

 private:
  [[noreturn]] void stop(cudaError_t status) {
    error = status;
    throw ptx::StopLaunch{};
  }
};

// Says once a second how far a launch has come.
class Progress : public ptx::Observer {
 public:
  explicit Progress(Reporter& reporter) : reporter_(reporter) {}

  void on_launch(const ptx::LaunchContext& /*context*/) override {
    due_ = Clock::now() + std::chrono::seconds(1);
  }
  void on_block_end(const ptx::Block& block) override {
    if (Clock::now() < due_) return;
    due_ = Clock::now() + std::chrono::seconds(1);
    reporter_.send({{"event", "progress"},
                    {"block", block.number},
                    {"blocks", ptx::volume(block.warps[0].context->launch->grid)}});
  }

 private:
  Reporter& reporter_;
  Clock::time_point due_;
};

bool polls_global_memory(const ptx::DecodedKernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const ptx::Instruction& op) {
    return op.polls && op.space != ptx::Space::shared;
  });
}

void spoil(ptx::Allocation& allocation, const ptx::Footprint& footprint) {
  const ptx::Origin origin{0, ptx::Origin::Cause::unset, ptx::kNoPc, ~uint32_t{0}, false};
  for (const auto use : {ptx::Footprint::kStored, ptx::Footprint::kStoredStrongly}) {
    for (const auto& [first, end] : footprint.bytes[use]) {
      for (uint64_t at = first; at < end; ++at)
        allocation.bytes.set_undefined_bits(at, 0xff, origin);
    }
  }
}

std::string key_of(const ptx::Launch& launch) {
  return fmt::format("{} {} {} {} {} ", join(launch.grid), join(launch.block),
                     join(launch.cluster.value_or(ptx::Dim3{})), launch.dynamic_shared,
                     launch.schedule) +
         std::string(launch.parameters.begin(), launch.parameters.end());
}

}  // namespace

// A missing fence shows only under an odd schedule, and only in a kernel that polls. Any other
// kernel gets the plain schedule by default, under which it can use every core.
ptx::Launch Launcher::launch_for(const LaunchRequest& request, const Session& session) {
  const Kernel::Code& code = request.kernel->code();
  const uint64_t drawn = settings_.seed == 0 ? 0 : Random(settings_.seed + session.launches).next();
  return {.grid = request.grid,
          .block = request.block,
          .dynamic_shared = request.dynamic_shared,
          .parameters = request.parameters,
          .schedule = schedule.value_or(drawn | (polls_global_memory(code.decoded) ? 1 : 0)),
          .tensor_cores = arch_.tensor_cores,
          .lanes_in_step = code.is_triton,
          .scatters_may_race = code.is_triton,
          .proves_hangs = true,
          .grid_barrier =
              request.is_cooperative
                  ? memory_.device.allocate(8, "the grid's barrier", ptx::Device::Contents::zeros)
                  : 0,
          .multiprocessors = arch_.multiprocessors,
          .cluster = request.cluster,
          .starts_early = request.starts_early};
}

bool Launcher::is_wanted(const std::string& name, const Session& session) {
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  if (!settings_.kernels.empty() && std::ranges::none_of(settings_.kernels, matches)) {
    reporter_.note(kCommandTarget,
                   fmt::format("{} ran unchecked, since --kernel leaves it out", name));
    return false;
  }
  if (settings_.max_launches == 0 || session.launches < settings_.max_launches) return true;
  reporter_.note(name,
                 fmt::format("launches after the first {} ran unchecked", settings_.max_launches));
  return false;
}

ptx::CheckedExecutor& Launcher::executor_of(Kernel& kernel, Session& session) {
  with_executors_.remove(&session);
  with_executors_.push_front(&session);
  if (with_executors_.size() > kMaxExecutors) {
    with_executors_.back()->executor.reset();
    with_executors_.pop_back();
  }
  // A guided launch stays on one core.
  if (session.is_guided && coverage.counters.empty()) session.executor.reset();
  if (!session.executor) {
    session.executor = std::make_unique<ptx::CheckedExecutor>(kernel.code().decoded);
    session.recorders.clear();
    session.early_recorders.clear();
    session.is_guided = false;
    session.reached = 0;
    session.executor->watch([&session] {
      auto recorder = std::make_unique<ptx::FootprintRecorder>();
      session.recorders.push_back(recorder.get());
      return recorder;
    });
    if (arch_.number >= 90) {
      session.executor->watch([&session] {
        auto recorder =
            std::make_unique<ptx::FootprintRecorder>(ptx::FootprintRecorder::Part::early);
        session.early_recorders.push_back(recorder.get());
        return recorder;
      });
    }
    session.executor->watch([this] { return std::make_unique<Progress>(reporter_); });
  }
  if (!coverage.counters.empty() && !std::exchange(session.is_guided, true))
    session.executor->guide(coverage);
  return *session.executor;
}

void Launcher::send_lines(const Doer& doer, Session& session, const std::vector<uint8_t>& reached) {
  const auto count = static_cast<size_t>(std::ranges::count(reached, 1));
  if (std::exchange(session.reached, count) == count) return;
  SourceLines lines;
  session.executor->add_lines(lines);
  reporter_.lines(doer.target, lines);
}

Launcher::Effects Launcher::run_checked(Kernel& kernel, const ptx::Launch& launch, Session& session,
                                        const Doer& doer) {
  ptx::CheckedExecutor& executor = executor_of(kernel, session);
  Effects effects{.is_checked = true};
  std::string saved;
  const auto review = [&](const Outcome& outcome, ptx::LaunchContext& context) {
    send_lines(doer, session, context.reached);
    if (outcome.defect) {
      if (reporter_.is_new(doer.target, *outcome.defect))
        saved = ptx::save_launch(kernel.code().text, context);
      return context.memory.roll_back();
    }
    effects.printed = context.printed;
    // For bench/remove_waits.cpp.
    if (const char* folder = std::getenv("KERNCHECK_SAVE_LAUNCHES"))
      write_file(fmt::format("{}/{}-{}.json", folder, doer.target, launches),
                 ptx::save_launch(kernel.code().text, context));

    const std::vector<ptx::Origin>& origins = context.memory.stored_origins();
    if (origins.empty()) return;
    Doer cause = doer;
    if (!reporter_.is_holding() && !std::ranges::all_of(origins, &ptx::Origin::is_harmless))
      cause.saved_launch = ptx::save_launch(kernel.code().text, context);
    memory_.remember_origin(origins[0].launch, std::make_shared<const Doer>(std::move(cause)));
  };
  Outcome outcome = executor.run(memory_.device, launch, ptx::kStepsBeforeHangProof, review);
  if (!outcome.notes.empty())
    reporter_.note(doer.target,
                   "a launch made too many unordered accesses for all to be checked for races");
  if (!outcome.defect) {
    for (int core = 0; core < executor.cores_used(); ++core) {
      session.recorders[core]->move_into(effects.footprints);
      if (launch.starts_early) session.early_recorders[core]->move_into(effects.early);
    }
    return effects;
  }
  Defect& defect = *outcome.defect;
  if (defect.kind == kinds::kHang && polls_global_memory(*doer.kernel) &&
      (streams_.has_made_streams() || !memory_.device.mapped().empty()))
    throw Unsupported(
        "it may be waiting for the host or for another stream, and here one launch runs at a time");
  if (!outcome.hint.empty()) defect.hint = outcome.hint;
  memory_.report({doer.target, defect, doer.launch, saved, doer.stack});
  // A search has no use for the rest of the case.
  return reporter_.is_holding() ? Effects{.error = cudaErrorLaunchFailure}
                                : run_unchecked(*doer.kernel, launch);
}

Launcher::Effects Launcher::run_sampled(Sampler& giant_case, const ptx::Launch& launch,
                                        const Doer& doer) {
  Effects effects;
  const std::optional<Defect> defect = giant_case.run(*doer.kernel, launch, effects.footprints);
  if (!defect) return effects;
  memory_.report({doer.target, *defect, doer.launch, "", doer.stack});
  return {.error = cudaErrorLaunchFailure};
}

Launcher::Effects Launcher::run_unchecked(const ptx::DecodedKernel& kernel,
                                          const ptx::Launch& launch) {
  HardwareFaults faults;
  ptx::FootprintRecorder recorder;
  Progress progress(reporter_);
  const std::array<ptx::Observer*, 3> observers{&faults, &recorder, &progress};
  ptx::Executor executor(kernel);
  executor.run(memory_.device, launch, observers, ptx::kStepsBeforeHangProof);
  executor.context().memory.commit(kernel);
  Effects effects{.printed = executor.context().printed, .error = faults.error};
  recorder.move_into(effects.footprints);
  for (const auto& [address, footprint] : effects.footprints) {
    ptx::Allocation* allocation = memory_.owner_of(address);
    for (const auto use : {ptx::Footprint::kStored, ptx::Footprint::kStoredStrongly}) {
      for (const auto& [first, end] : footprint.bytes[use]) {
        if (allocation) allocation->bytes.define(first, end - first);
      }
    }
  }
  return effects;
}

// A launch that loads nothing which it stores gives the same result until something else stores to
// its memory. So a timing loop costs one launch.
bool Launcher::repeat(const std::string& key, const Session& session, Stream& stream,
                      const DoerPtr& doer) {
  if (!session.repeatable || session.repeatable->key != key || spoils_results ||
      !coverage.counters.empty())
    return false;
  for (const auto& [address, seen] : session.repeatable->versions) {
    if (!memory_.owner_of(address) || memory_.record_of(address).version != seen.first)
      return false;
  }
  for (const auto& [address, seen] : session.repeatable->versions) {
    memory_.touch(*memory_.owner_of(address), seen.second, stream, doer);
    memory_.record_of(address).version = seen.first;
  }
  return true;
}

void Launcher::record(Effects& effects, const std::string& key, Session& session, Stream& stream,
                      const DoerPtr& doer) {
  using enum ptx::Footprint::Use;
  bool is_repeatable = effects.is_checked &&
                       std::ranges::none_of(doer->kernel->code, [](const ptx::Instruction& op) {
                         return op.is_system_call || op.reads_clock;
                       });
  Repeatable repeatable{key};
  // The host may be polling what such a kernel stores to its memory.
  const bool signals_host = std::ranges::any_of(effects.footprints, [](const auto& entry) {
    return ptx::is_host_address(entry.first) && !entry.second.bytes[kStoredStrongly].empty();
  });
  if (signals_host) memory_.host_guard.forget_all();
  for (auto& [address, used] : effects.footprints) {
    ptx::Allocation* allocation = memory_.owner_of(address);
    if (!allocation) continue;
    is_repeatable &= !ptx::is_host_address(address) && used.bytes[kStoredStrongly].empty() &&
                     !ptx::first_common_byte(used.bytes[kLoaded], used.bytes[kStored]) &&
                     !ptx::first_common_byte(used.bytes[kLoadedStrongly], used.bytes[kStored]);
    for (const auto& [first, end] : used.bytes[kLoaded])
      streams_.milliseconds += kMillisecondsPerByte * static_cast<double>(end - first);
    const bool is_filled = used.bytes[kStored] == ptx::ByteRanges{{0, allocation->bytes.size()}};
    if (is_filled && allocation->bytes.is_defined(0, allocation->bytes.size()))
      allocation->bytes.define_all();
    auto footprint = std::make_shared<const ptx::Footprint>(std::move(used));
    memory_.touch(*allocation, footprint, stream, doer);
    if (!signals_host) memory_.guard_latest(*allocation, stream);
    if (spoils_results) spoil(*allocation, *footprint);
    repeatable.versions[address] = {memory_.record_of(address).version, std::move(footprint)};
  }
  session.repeatable = is_repeatable ? std::optional(std::move(repeatable)) : std::nullopt;
}

cudaError_t Launcher::run(const LaunchRequest& request, Stream& stream) {
  Kernel& kernel = *request.kernel;
  Session& session = sessions_[&kernel];
  const std::string name = kernel.short_name();
  const auto doer = std::make_shared<const Doer>(Doer{name, "the launch of " + name, request.stack,
                                                      request.describe(), &kernel.code().decoded});
  const ptx::Launch launch = launch_for(request, session);
  const std::string key = key_of(launch);
  const bool is_checked = reporter_.is_holding() || is_wanted(name, session);
  if (const int built_for = kernel.code().virtual_arch; built_for > arch_.number) {
    reporter_.note(
        name,
        fmt::format(
            "it has only machine code for {}, so its PTX for sm_{} was checked in place of that",
            arch_.name(), built_for));
  }
  ++session.launches;
  ++launches;
  // A search has verdicts of its own, so its launches vouch for no kernel.
  reporter_.send({{"event", "launch"},
                  {"target", reporter_.is_holding() ? "kerncheck.check" : name},
                  {"is_checked", is_checked}});
  Effects effects;
  try {
    if (sampler) {
      effects = run_sampled(*sampler, launch, *doer);
      record(effects, key, session, stream, doer);
    } else if (launch.starts_early || !repeat(key, session, stream, doer)) {
      effects = is_checked ? run_checked(kernel, launch, session, *doer)
                           : run_unchecked(*doer->kernel, launch);
      if (launch.starts_early) check_early_start(effects.early, stream, *doer);
      record(effects, key, session, stream, doer);
    }
  } catch (const Unsupported& reason) {
    reporter_.doubt(name, reason.what());
    effects.error = cudaErrorNotSupported;
  }
  if (!is_checked && effects.error != cudaSuccess && effects.error != cudaErrorNotSupported)
    reporter_.doubt(name,
                    "a launch that ran unchecked ended in a fault; run again with it checked");
  if (launch.grid_barrier != 0) memory_.device.free(launch.grid_barrier);
  reporter_.send({{"event", "end"}});
  std::fputs(effects.printed.c_str(), stdout);
  if (!effects.printed.empty()) std::fflush(stdout);
  return effects.error;
}

}  // namespace kerncheck::runtime
