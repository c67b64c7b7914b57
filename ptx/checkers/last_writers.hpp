#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/checkers/race/race_detector.hpp"

namespace kerncheck::ptx {

/// Tells which line and thread last stored each element of a case's outputs, so that a finding
/// about a wrong or missing value can point into the kernel. The race detector's shadow memory has
/// the answer.
class LastWriters {
 public:
  void begin(const LaunchContext& context, const RaceDetector& races) {
    context_ = &context;
    detectors_ = {&races};
  }
  /// For another core that ran some of the launch's blocks.
  void add(const RaceDetector& races) { detectors_.push_back(&races); }

  // Both describe the latest launch, whose Launch and allocations must still exist.
  [[nodiscard]] Site last_writer(std::string_view output, int64_t position) const;
  /// The store that came closest to an element; failing that, the kernel's last store.
  [[nodiscard]] Site nearest_store(std::string_view output, int64_t position) const;

 private:
  [[nodiscard]] AccessRecord last_store(const Region& region, int64_t position) const;

  const LaunchContext* context_ = nullptr;
  std::vector<const RaceDetector*> detectors_;
};

/// An element of a case's tensor, as findings spell it: "y[2, 5]".
std::string element_name(const Region& region, int64_t position);

}  // namespace kerncheck::ptx
