#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/case.hpp"
#include "core/error_map.hpp"
#include "core/limits.hpp"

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
inline constexpr const char* kOutOfMemory = "out-of-memory";
inline constexpr const char* kTagLost = "tag-lost";
inline constexpr const char* kTagUntrue = "tag-untrue";
}  // namespace kinds

/// Where something happened. Any part may be unknown, and is then empty or zero.
struct Site {
  std::string file;
  int line = 0;
  std::string thread;  ///< "block (0,0,0), thread (0,0,0)"

  /// "add.cu:21", without the folder, so that it is the same on every machine.
  [[nodiscard]] std::string short_name() const;
};

/// What went wrong in one case.
struct Defect {
  std::string kind;
  std::string summary;
  Site site;
  std::string tensor;  ///< The tensor concerned, if any.
  std::string hint;
  std::string culprit;  ///< In a graph: the op or ops at fault.
  Site other;           ///< For a race or a hazard: the second access.
  ErrorMap errors;      ///< For a wrong value. It may be that of the case before shrinking.

  /// Equal for two defects that show the same symptom at the same place.
  [[nodiscard]] std::string signature() const;
};

/// What a report says of a finding, and the finding's own file does not.
struct Filing {
  std::string file;   ///< Its name in findings/.
  std::string rerun;  ///< The command that replays it.
  /// Its signature and then those of its other symptoms, in a form that outlasts edits elsewhere
  /// in the source.
  std::vector<std::string> anchors;
  std::optional<std::string> known;  ///< The reason, if a baseline has it.
};

/// A defect with the case that shows it.
struct Finding {
  Defect defect;
  Case test;
  Dims found_at;                          ///< The dimensions before shrinking.
  std::vector<std::string> also_seen_as;  ///< Signatures of other symptoms of the same cause.
  std::string target_name;
  std::filesystem::path target_file;
  std::string contract;  ///< Set only where it replaced the target file's.
  std::string device;
  /// For a wrong value: the strictest contract that the kernel was seen to keep, or "none".
  std::string meets;
  Limits limits;
  bool intermittent = false;  ///< It is flaky: some runs of the case are right.
  // Only for a graph:
  std::string path;                  ///< From a tag's source to the first op at fault.
  std::vector<std::string> listing;  ///< The ops, as the framework got them.
  std::string script;                ///< It needs no kerncheck, and exits 1 while the bug is there.
  std::string printed;               ///< By the script.
  std::string versions;

  Filing filing;

  /// Whether that is its signature, or that of another of its symptoms.
  [[nodiscard]] bool shows_as(const std::string& signature) const;
  /// "misaligned-3f9c01ab.json"
  [[nodiscard]] std::string file_name() const;
};

}  // namespace kerncheck
