#pragma once

#include <sys/types.h>

#include <cstdio>
#include <mutex>
#include <set>
#include <utility>

#include "core/results/coverage.hpp"
#include "core/results/finding.hpp"
#include "runtime/gpu/host_stack.hpp"

namespace kerncheck::runtime {

/// A defect, with all that the host's side can say of it.
struct Sighting {
  std::string target;
  Defect defect;
  std::string launch, saved_launch;  ///< See HostContext.
  HostStack called_from, other_called_from, allocated_at, freed_at;
};

/// Sends this process's events to `kerncheck run`. runtime/protocol.hpp describes them.
class Reporter {
 public:
  explicit Reporter(const Settings& settings) : socket_name_(settings.socket) {}

  /// Any thread may call this one.
  void send(const nlohmann::json& event);
  void finding(const Sighting& sighting);
  /// A finding that stands only if `withdraw` is not called before `uphold`, or the end of the
  /// process.
  void suspect(const Sighting& sighting);
  void withdraw();
  void uphold();
  /// Tells a search of a launch that failed. That is the cause if the function then raises.
  void tell_refusal(const Sighting& sighting);
  /// Something was needed that the virtual GPU lacks, so the run is no pass.
  void doubt(const std::string& target, const std::string& text);
  void note(const std::string& target, const std::string& text) { remark("note", target, text); }
  void lines(const std::string& target, const SourceLines& lines);
  /// Sends an event that is answered.
  void pass_on(const nlohmann::json& finding);

  /// While a search runs its cases, their findings, doubts and notes are its own, and are held
  /// here. Returns those held so far.
  nlohmann::json hold(bool from_now_on);
  [[nodiscard]] bool is_holding() const { return held_.has_value(); }

  /// Whether a launch is still worth saving for this defect.
  [[nodiscard]] bool is_new(const std::string& target, const Defect& defect) const {
    return !held_ && !said_.contains(target + defect.signature());
  }
  /// The new findings since the last call, as a user should read them.
  std::string take_findings() { return std::exchange(findings_, ""); }
  /// What a missing feature left unwritten is no fault of the program's, so after a doubt no
  /// uninitialised read is reported. This ends that.
  void trust_memory_again() { has_doubt_ = false; }

 private:
  void connect_if_new_process();
  void await_answer();
  bool holds(nlohmann::json event);
  void remark(const char* kind, const std::string& target, const std::string& text);

  std::string socket_name_;
  std::mutex sending_;
  pid_t process_ = 0;
  std::FILE* socket_ = nullptr;
  std::set<std::string> said_;
  std::string findings_;
  std::optional<nlohmann::json> held_;
  bool has_suspects_ = false, has_doubt_ = false;
};

}  // namespace kerncheck::runtime
