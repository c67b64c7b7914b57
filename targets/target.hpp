#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/results/outcome.hpp"
#include "core/results/result.hpp"
#include "core/util/error.hpp"
#include "targets/file/target_file.hpp"

namespace kerncheck {

namespace python {
class Interpreter;
}

/// The value of --device. `automatic` takes a GPU if there is one.
enum class DeviceChoice : uint8_t { automatic, cpu, gpu, virtual_gpu };

/// The facts about a target that change how it is searched and judged. They stand in for its kind,
/// which the search never asks for.
struct TargetTraits {
  /// A case always gives the same outcome, however busy the machine is.
  bool is_simulated = false;
  /// The code can allocate memory, so a limit on a case's memory applies.
  bool can_allocate = false;
  /// The code may raise an exception for an input that makes no sense, which is then no bug.
  bool raises_on_invalid_input = false;
  /// Target::writer_of names the very store that wrote an element, and not just the function.
  bool tracks_stores = false;
  /// The code has branches that another device could count and this one cannot, so no corpus entry
  /// may be dropped as needless.
  bool hides_coverage = false;
  /// For code with many specialisations: the nth is compiled n times this many cases after the one
  /// before. At zero nothing waits, and Target::specialisation is only a guess, which spares the
  /// shrinker.
  int64_t cases_per_compile = 16;
  /// Each new combination of sizes is slow, as JAX compiles every op anew for it.
  bool is_slow_on_new_sizes = false;
  /// Small cases cost much less if Target::run_ahead is given several at once.
  bool likes_batches = false;
  /// Case::variant matters, so each new case gets the next one.
  bool has_variants = false;
  /// The most variants that any case so far has had to pick from.
  int64_t variants = 1;
  /// Target::run_sample works.
  bool can_sample = false;
  /// Why tensors cannot start at an offset or have strides. Empty if they can.
  std::string why_no_layouts;
};

/// The code under test, compiled or loaded, and ready to run cases. It only runs them, and reports
/// what it saw go wrong on the way, such as a crash or an overrun. It does not judge the outputs.
class Target {
 public:
  explicit Target(TargetFile file) : file_(std::move(file)) {}
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  [[nodiscard]] const TargetFile& file() const { return file_; }
  [[nodiscard]] virtual DeviceInfo device() const = 0;
  [[nodiscard]] virtual TargetTraits traits() const = 0;
  /// Why it cannot take a case that its file allows, such as a size too large for an `int`.
  [[nodiscard]] virtual std::optional<std::string> refuse(const Case& test) const = 0;
  /// Reasons why no run of this target can be a pass, such as an instruction that is not supported.
  [[nodiscard]] virtual std::vector<std::string> doubts() const { return {}; }

  /// For a target that is compiled anew for some cases: a key that is equal for cases that share
  /// their compiled code. It needs no contents. Empty for a target that is compiled once.
  [[nodiscard]] virtual std::string specialisation(const Case& /*test*/) const { return ""; }

  /// `patience` multiplies how long a case may run before it counts as a hang. Throws Unsupported
  /// if the case reaches something that cannot be run, and Refused if the code declines it.
  virtual Outcome run(const Case& test, int patience) = 0;
  /// Runs some blocks of a giant case. Throws Unsupported if they cannot stand for the rest.
  virtual SampledOutcome run_sample(const Case& /*test*/) {
    throw Unsupported("only the CPU executor can run a giant case");
  }
  /// Says that `run` is about to be called on these very objects, in order. The target may run them
  /// now, and keep the outcomes for then. An empty list drops any that it has kept.
  virtual void run_ahead(std::span<const Case> /*tests*/, int /*patience*/) {}
  /// Runs the case that has just run, and had no defect, again on the `__device__` variables that
  /// it left. Nothing if it left them as they were. Outcome::hint names those that it changed.
  virtual std::optional<Outcome> relaunch(const Case& /*test*/, int /*patience*/) {
    return std::nullopt;
  }
  /// Where an output's element was stored in the latest run, whose case must still exist.
  [[nodiscard]] virtual Site writer_of(const std::string& /*output*/, int64_t /*position*/) const {
    return {};
  }
  /// From now on, runs report what they covered into `feedback`, if the device can tell.
  virtual void guide(CoverageFeedback& /*feedback*/) {}
  /// Adds the lines of its source that have code, and marks those that have run, if it can tell.
  virtual void add_lines(SourceLines& /*lines*/) const {}
  /// Called as a search ends, for doubts and notes that only all its cases together give.
  virtual void conclude(TargetResult& /*result*/) const {}
  /// A hash of each of the user's files that went into the code, beside the one that `file` names.
  [[nodiscard]] virtual std::set<uint64_t> compiler_inputs() const { return {}; }
  /// A hash of its file, of all the code that the file leads to, and of `more`. It is the same on
  /// any machine.
  [[nodiscard]] std::string fingerprint(std::set<uint64_t> more) const;
  /// Makes the next case run in a new process, in which earlier cases have left nothing.
  virtual void restart() {}

 protected:
  /// For a constructor that learns more of the code than its file says.
  Domain& changeable_domain() { return file_.domain; }

 private:
  TargetFile file_;
};

/// Compiles the kernel and checks the file against it. Throws InputError for a mistake in either,
/// and Unsupported if this machine cannot run it.
std::unique_ptr<Target> open_target(TargetFile file, DeviceChoice device,
                                    std::shared_ptr<python::Interpreter> interpreter = nullptr);

/// A hash of `more`, and of the contents of those files that exist, whatever their order.
std::string fingerprint_of(const std::vector<std::filesystem::path>& files,
                           std::set<uint64_t> more);

}  // namespace kerncheck
