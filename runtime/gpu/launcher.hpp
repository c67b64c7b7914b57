#pragma once

#include <list>

#include "runtime/gpu/memory.hpp"
#include "runtime/gpu/modules.hpp"
#include "runtime/gpu/sampler.hpp"

namespace kerncheck::runtime {

/// A launch as a program asks for it.
struct LaunchRequest {
  Kernel* kernel;
  ptx::Dim3 grid, block;
  int64_t dynamic_shared = 0;
  bool is_cooperative = false;
  std::vector<uint8_t> parameters;
  HostStack stack;
  std::optional<ptx::Dim3> cluster;
  bool starts_early = false;  ///< See ptx::Launch.

  [[nodiscard]] ptx::Dim3 cluster_size() const {
    return kernel->code().decoded.required_cluster.value_or(cluster.value_or(ptx::Dim3{1, 1, 1}));
  }
  /// Copies the values that `arguments` points at, one for each of the kernel's parameters.
  void take_arguments(void* const* arguments);
  [[nodiscard]] std::string describe() const;
};

/// Why a GPU would not start a launch.
struct Refusal {
  cudaError_t status;
  std::string why;
};

/// Runs launches with every checker on, and reports what they find.
///
/// A program goes on after a finding, as it would on a GPU. So the launch is undone and run once
/// more with no checkers, and what it stores then counts as defined. Only a fault that a GPU is
/// sure to stop at, such as a misaligned access, is also returned to the program as an error.
class Launcher {
 public:
  Launcher(const Settings& settings, const ptx::Architecture& arch, Memory& memory,
           Streams& streams, Reporter& reporter)
      : settings_(settings), arch_(arch), memory_(memory), streams_(streams), reporter_(reporter) {}

  [[nodiscard]] std::optional<Refusal> refusal_of(const LaunchRequest& request) const;
  /// Returns the error that the GPU has from now on, if any.
  cudaError_t run(const LaunchRequest& request, Stream& stream);
  /// How many such blocks one multiprocessor holds at once.
  int resident_blocks(Kernel& kernel, int64_t threads, int64_t dynamic_shared) const;

  int launches = 0;
  std::optional<uint64_t> schedule;  ///< If it is set, every launch has it.
  /// If it has counters, launches count what they cover there.
  CoverageFeedback coverage;
  /// What launches store counts as undefined, which shows whether a result depends on them.
  bool spoils_results = false;
  std::optional<Sampler> sampler;  ///< Set while a giant case runs.

 private:
  /// The latest launch of a kernel, if running it again on the same memory would change nothing.
  struct Repeatable {
    std::string key;
    std::map<uint64_t, std::pair<uint64_t, std::shared_ptr<const ptx::Footprint>>> versions;
  };
  /// What is kept of a kernel between its launches.
  struct Session {
    std::unique_ptr<ptx::CheckedExecutor> executor;
    std::vector<ptx::FootprintRecorder*> recorders, early_recorders;  // By core.
    bool is_guided = false;
    int64_t launches = 0;
    size_t reached = 0;
    std::optional<Repeatable> repeatable;
  };
  /// What one run did.
  struct Effects {
    ptx::Footprints footprints;
    std::string printed;
    cudaError_t error = cudaSuccess;
    bool is_checked = false;
    ptx::Footprints early;  // What it may have accessed while the launch ahead still ran.
  };
  /// The launch at `next_tick` of a stream may overlap those from `first_tick` on.
  struct Overlap {
    uint64_t next_tick = 0, first_tick = 0;
  };

  ptx::Launch launch_for(const LaunchRequest& request, const Session& session);
  [[nodiscard]] bool is_wanted(const std::string& name, const Session& session);
  ptx::CheckedExecutor& executor_of(Kernel& kernel, Session& session);
  bool repeat(const std::string& key, const Session& session, Stream& stream, const DoerPtr& doer);
  Effects run_checked(Kernel& kernel, const ptx::Launch& launch, Session& session,
                      const Doer& doer);
  Effects run_sampled(Sampler& giant_case, const ptx::Launch& launch, const Doer& doer);
  Effects run_unchecked(const ptx::DecodedKernel& kernel, const ptx::Launch& launch);
  void record(Effects& effects, const std::string& key, Session& session, Stream& stream,
              const DoerPtr& doer);
  void check_early_start(const ptx::Footprints& early, const Stream& stream, const Doer& doer);
  void send_lines(const Doer& doer, Session& session, const std::vector<uint8_t>& reached);

  const Settings& settings_;
  const ptx::Architecture& arch_;
  Memory& memory_;
  Streams& streams_;
  Reporter& reporter_;
  std::map<const Kernel*, Session> sessions_;
  std::map<uint32_t, Overlap> overlaps_;  // By stream.
  std::list<Session*> with_executors_;    // The latest first.
};

}  // namespace kerncheck::runtime
