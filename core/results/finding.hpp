#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/domain/case.hpp"
#include "core/domain/limits.hpp"
#include "core/results/error_map.hpp"

namespace kerncheck {

/// The `kind` of a defect, as reports spell it.
namespace kinds {
inline constexpr const char* kWrongValue = "wrong-value";
inline constexpr const char* kWrongShape = "wrong-shape";
inline constexpr const char* kLossyReference = "lossy-reference";
inline constexpr const char* kUnwrittenOutput = "unwritten-output";
inline constexpr const char* kOutOfBounds = "out-of-bounds";
inline constexpr const char* kMisaligned = "misaligned";
inline constexpr const char* kWriteToInput = "write-to-input";
inline constexpr const char* kUninitializedRead = "uninitialized-read";
inline constexpr const char* kRace = "race";
inline constexpr const char* kAsyncHazard = "async-hazard";
inline constexpr const char* kBarrierDivergence = "barrier-divergence";
inline constexpr const char* kHang = "hang";
inline constexpr const char* kDeviceAssert = "device-assert";
inline constexpr const char* kInvalidLaunch = "invalid-launch";
inline constexpr const char* kCrash = "crash";
inline constexpr const char* kCommandFailed = "command-failed";
inline constexpr const char* kOutOfMemory = "out-of-memory";
inline constexpr const char* kTagLost = "tag-lost";
inline constexpr const char* kTagUntrue = "tag-untrue";
}  // namespace kinds

/// A line of a source file.
struct SourceLine {
  std::string file;
  int line = 0;
};

/// A place in the code under test: a source line, and for a GPU kernel the thread that was there.
/// Any part may be unknown, and is then empty or zero.
struct Site {
  std::string file;
  int line = 0;
  std::string thread;  ///< "block (0,0,0), thread (0,0,0)"
  /// For a line in a helper function: the calls that led there, the nearest first. They are no part
  /// of a signature.
  std::vector<SourceLine> callers;

  /// "add.cu:21", without the folder, so that it is the same on every machine.
  [[nodiscard]] std::string short_name() const;
};

/// What decided that a value is wrong.
enum class Judge : uint8_t {
  none,       ///< The defect is no wrong value.
  intervals,  ///< It lies outside a proven bound.
  rerun,      ///< It lies outside an estimated bound, from a reference that cannot be traced.
  simulated_rounding,  ///< Its error is far above that of rounding, on many inputs. This is
                       ///< statistical.
};

/// As reports spell it. Empty for `none`.
const char* name_of(Judge judge);

/// For a defect on the virtual GPU: what the host was doing. Each stack lists the nearest call
/// first.
struct HostContext {
  std::string command;  ///< The arguments of `kerncheck run`, if that found it.
  std::string launch;   ///< The kernel's full name, its grid and its block.
  std::vector<std::string> called_from, other_called_from, allocated_at, freed_at;
  /// The launch with its code and its memory, as ptx/replay/saved_launch.hpp writes it. Empty if it
  /// was too large, or if the finding takes more than one launch.
  std::string saved_launch;
  std::string configuration;  ///< What each autotuner was made to choose.
  int arch = 80;
  /// For a finding of `kerncheck.check`: how to reach that call again, as the JSON text that
  /// python/kerncheck/callers.py describes. The finding's target file is then the one with the
  /// call.
  std::string caller;
};

/// What went wrong in one case, and where: a wrong value, an overrun, a race or the like. It does
/// not hold the case; a Finding does.
struct Defect {
  std::string kind;
  std::string summary;
  Site site;
  std::string tensor;  ///< The tensor concerned, if any.
  std::string hint;
  std::string culprit;  ///< In a graph: the op or ops at fault.
  Site other;           ///< For a race or a hazard: the second access.
  ErrorMap errors;      ///< For a wrong value. It may be that of the case before shrinking.
  int signal = 0;       ///< For a crash: the signal that ended the process, if one did.
  /// The first launch was right, and this is what a second one did with the state that it left.
  bool is_from_relaunch = false;
  // Only for a wrong value:
  Judge judge = Judge::none;
  int64_t position = 0;  ///< Of the element that the summary names.
  std::string exact;     ///< The exact value of the element that the summary names.
  std::string
      error;  ///< How wrong the output is, as in "y[3] off by 12%, 40 of 64 elements wrong".
  /// The signature of another defect that the same case shows, as a reference that is wrong too.
  std::string also;

  /// On a virtual GPU: the address of the allocation concerned, if any. It is not saved.
  uint64_t allocation = 0;
  std::optional<HostContext> host;

  /// The defect's kind and place, as in "race:scan.cu:21". Two defects with one signature are
  /// reported once.
  [[nodiscard]] std::string signature() const;
};

/// How a finding is listed in one run's report. These facts depend on the output folder and the
/// baseline, so the finding's own file does not hold them.
struct ReportEntry {
  std::string file;   ///< Its name in findings/.
  std::string rerun;  ///< The command that replays it.
  /// Its signature and then those of its other symptoms, in a form that outlasts edits elsewhere
  /// in the source.
  std::vector<std::string> anchors;
  std::optional<std::string> known;  ///< The reason, if a baseline has it.
};

/// A defect together with the case that shows it, usually shrunk. It holds all that a replay needs,
/// and is what kerncheck saves in findings/.
struct Finding {
  Defect defect;
  Case test;
  Dims found_at;                          ///< The dimensions before shrinking.
  std::vector<std::string> also_seen_as;  ///< Signatures of other symptoms of the same cause.
  std::string target_name;
  std::filesystem::path target_file;
  std::string contract;  ///< Set only where it replaced the target file's.
  std::string device;
  /// For a wrong value: the strictest contract that the kernel was seen to keep, or "none". Empty
  /// if a looser contract passes the element only by leaving it open.
  std::string meets;
  Limits limits;
  bool intermittent = false;  ///< It is flaky: some runs of the case are right.
  std::string first_error;    ///< Defect::error of the case before shrinking.
  std::string path;  ///< In a graph or a model: from a tag's source to the first op at fault.
  std::string model_arguments;  ///< In a model: those of `kerncheck tags`, which is its replay.
  // Only for a graph:
  std::vector<std::string> listing;  ///< The ops, as the framework got them.
  std::string script;                ///< It needs no kerncheck, and exits 1 while the bug is there.
  std::string printed;               ///< By the script.
  std::string versions;

  ReportEntry in_report;

  /// Whether `signature` is the finding's own, or that of another symptom of the same cause.
  [[nodiscard]] bool shows_as(const std::string& signature) const;
  /// "misaligned-3f9c01ab.json"
  [[nodiscard]] std::string file_name() const;
};

}  // namespace kerncheck
