#pragma once

#include <map>
#include <tuple>

#include "ptx/checkers/causality.hpp"
#include "ptx/checkers/intent.hpp"
#include "ptx/checkers/race.hpp"

namespace kerncheck::ptx {

/// Finds accesses that happens-before leaves unordered, and makes the bytes in doubt undefined.
/// Like any undefined value, they are then a finding only if they matter.
///
/// A load that a later store races with has already been made. So that store is kept as a threat,
/// and the launch must be run again with `foresee` called first.
class Races : public Observer {
 public:
  /// `causality` must observe the same launches.
  Races(const Program& program, Causality& causality) : causality_(causality), intent_(program) {}

  void on_launch(const Machine& machine) override;
  void on_block_start(const Block& block) override;
  void on_access(const Access& access) override;

  [[nodiscard]] bool has_threats() const { return !threats_.empty(); }
  void foresee() { foresees_next_ = true; }
  /// Whether the latest launch outgrew what is kept of it, so that a race may have gone unseen.
  [[nodiscard]] bool has_forgotten() const { return has_forgotten_; }
  [[nodiscard]] Defect describe(uint32_t race, const std::string& fate) const {
    return races_[race].describe(*machine_, fate);
  }

 private:
  struct Threat {
    Touch store;
    uint32_t bytes;  // Within its 16.
    bool is_strong;
    Outlook outlook;
  };
  // A region, for shared memory a block, and the number of 16 bytes.
  using Place = std::tuple<uint32_t, uint32_t, uint32_t>;
  class Visit;

  [[nodiscard]] bool is_strong(const Access& access) const;
  History& history_of(const Access& access);

  Causality& causality_;
  Intent intent_;
  const Machine* machine_ = nullptr;
  std::vector<History> global_;               // By region.
  std::vector<std::vector<History>> shared_;  // By slot, and then by region.
  std::vector<Touch> older_;
  std::vector<Race> races_;
  std::map<Place, std::vector<Threat>> threats_;
  size_t threat_count_ = 0;
  Taint taint_;
  bool foresees_ = false, foresees_next_ = false;
  bool has_forgotten_ = false;
};

}  // namespace kerncheck::ptx
