#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/outcome.hpp"
#include "core/result.hpp"
#include "targets/target_file.hpp"

namespace kerncheck {

namespace python {
class Interpreter;
}

enum class DeviceChoice : uint8_t { automatic, cpu, gpu };

/// The code under test, ready to run cases.
class Target {
 public:
  explicit Target(TargetFile file) : file_(std::move(file)) {}
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  [[nodiscard]] const TargetFile& file() const { return file_; }
  [[nodiscard]] virtual DeviceInfo device() const = 0;
  /// Why it cannot take a case that its file allows, such as a size too large for an `int`.
  [[nodiscard]] virtual std::optional<std::string> refuse(const Case& test) const = 0;
  /// Whatever keeps any run of it from being a pass.
  [[nodiscard]] virtual std::vector<std::string> doubts() const { return {}; }

  /// For a target that is compiled anew for some cases: equal for those that share their code. It
  /// needs no contents.
  [[nodiscard]] virtual std::string specialisation(const Case& /*test*/) const { return ""; }

  /// `patience` multiplies how long a case may run before it counts as a hang. Throws Unsupported
  /// if the case reaches something that cannot be run.
  virtual Outcome run(const Case& test, int patience) = 0;
  /// Who stored an output's element in the latest run, whose case must still exist.
  [[nodiscard]] virtual Site writer_of(const std::string& /*output*/, int64_t /*position*/) const {
    return {};
  }
  /// From now on, runs report what they covered into `feedback`, if the device can tell.
  virtual void guide(Feedback& /*feedback*/) {}
  /// Adds the lines of its source that have code, and marks those that have run, if it can tell.
  virtual void add_lines(SourceLines& /*lines*/) const {}
  /// By name, those of the tools that built it, unless `device` gives them.
  [[nodiscard]] std::map<std::string, std::string> versions() const;
  /// A hash of its file and of the code that the file names, which is the same on any machine.
  [[nodiscard]] std::string fingerprint() const;
  /// Whether a case always gives the same outcome, however busy the machine.
  [[nodiscard]] virtual bool is_simulated() const { return false; }
  /// The next case runs in a new process, which earlier cases have left nothing in.
  virtual void restart() {}

 private:
  TargetFile file_;
};

/// Compiles the kernel and checks the file against it. Throws InputError for a mistake in either,
/// and Unsupported if this machine cannot run it.
std::unique_ptr<Target> open_target(TargetFile file, DeviceChoice device,
                                    std::shared_ptr<python::Interpreter> interpreter = nullptr);

/// A hash of the contents of those files that exist, whatever their order and their line endings.
std::string fingerprint_of(const std::vector<std::filesystem::path>& files);

/// One line for each thing that running a target depends on.
struct Facility {
  std::string name;
  bool present;
  std::string detail;
};
std::vector<Facility> survey_machine();

}  // namespace kerncheck
