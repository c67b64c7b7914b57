#pragma once

#include "core/results/result.hpp"
#include "fuzz/engines/corpus.hpp"
#include "generators/cases.hpp"

namespace kerncheck {

/// Steers a search away from the cases that a launcher declines. It does not read the launcher's
/// conditions. It tries the usual ones, such as a size that is a multiple of 16 or a dense layout,
/// and prefers the changes that have helped before.
class Narrowing {
 public:
  /// A way to change a case.
  struct Change {
    enum class Sizes : uint8_t { kept, multiple, power_of_two, at_most };
    Sizes sizes = Sizes::kept;
    int64_t amount = 0;
    std::optional<size_t> dim;           ///< Nothing for every dimension.
    bool aligns = false, packs = false;  ///< Every tensor starts at 0, or is dense.
    int64_t helped = 0, tried = 0;
  };

  explicit Narrowing(const Domain& domain);

  /// The few changes to try on a case that was declined.
  std::vector<Change*> suggestions();
  /// A change that has helped so often that most new cases should have it from the start, if there
  /// is one.
  Change* habit();
  /// The choices that give the changed case. `choices` have been drawn from, so each size is its
  /// own word.
  [[nodiscard]] Words apply(const Change& change, Words choices) const;

  void record(const std::string& refusal, const Case& test);
  void give_up_on_one() { ++lost_; }
  /// Lists the refusals. If they cost most of the cases, the result is no pass.
  void conclude(TargetResult& result) const;

 private:
  const Domain& domain_;
  std::vector<Change> changes_;
  size_t next_ = 0;
  int64_t asked_ = 0, lost_ = 0;
  std::map<std::string, std::tuple<int64_t, std::string, std::string>>
      refusals_;  // By place: how many, the first, and its case.
};

}  // namespace kerncheck
