#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/results/finding.hpp"

namespace kerncheck::ptx {

/// Stands in for the pc of an instruction where there is no instruction.
inline constexpr uint32_t kNoPc = ~uint32_t{0};

/// Where an undefined value first came from. An origin travels with its value through registers,
/// memory and later launches, so that a finding can name the line to change.
struct Origin {
  /// Why the value is undefined.
  enum class Cause : uint8_t {
    unset,        ///< A register was never set. `subject` is the pc that first stored it, if any.
    absent_lane,  ///< A shuffle read a lane that took no part.
    unwritten,    ///< A load read bytes that nothing had written. `subject` is their region.
    gap,          ///< A load read between the elements of a strided view. `subject` is its region.
    race,         ///< The value depends on who wins a race. `subject` is the race's number.
  };

  uint32_t pc = kNoPc;  ///< The instruction that brought the value in.
  Cause cause = Cause::unset;
  uint32_t subject = kNoPc;
  /// The launch to which `pc` and `subject` belong. Launches count from 1, and an origin has 0
  /// until its value is first stored to memory.
  uint32_t launch = 0;
  /// Nothing has been computed from the value, which may therefore be mere padding.
  bool was_only_moved = true;

  /// Whether the value may reach the host with no finding.
  [[nodiscard]] bool is_harmless() const {
    return was_only_moved && (cause == Cause::unset || cause == Cause::unwritten);
  }
  [[nodiscard]] Origin computed() const { return {pc, cause, subject, launch, false}; }

  auto operator<=>(const Origin&) const = default;
};

/// Keeps the finding that each origin of a past launch would give, because the numbers in an Origin
/// mean nothing once the launch and its kernel are gone. Each summary names a value and lacks an
/// ending, such as "decides a branch", which the user of the value adds.
class OriginArchive {
 public:
  /// The origins of one launch must come together and in ascending order.
  void add(Origin origin, Defect explanation);
  /// For an origin that was never added, the finding says only that a launch left the value.
  [[nodiscard]] Defect explain(Origin origin) const;

  [[nodiscard]] size_t launches() const { return launches_.size(); }
  void keep_only(const std::set<uint32_t>& launches);
  void clear() { launches_.clear(); }

 private:
  /// The origins of one launch in order, each with the position of its explanation.
  struct Record {
    std::vector<std::pair<Origin, uint32_t>> origins;
    std::vector<Defect> explanations;
    std::map<std::string, uint32_t> by_lines;
  };

  std::map<uint32_t, Record> launches_;
};

}  // namespace kerncheck::ptx
