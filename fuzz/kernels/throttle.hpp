#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace kerncheck {

/// Keeps large cases from taking the whole budget. Each class of sizes, a factor of eight wide,
/// earns the same credit with every case offered, and spends it on the cases that it runs. It
/// counts elements and not time, so a seed always runs the same cases.
class SizeThrottle {
 public:
  /// `least_work` is that of the smallest case allowed.
  explicit SizeThrottle(double least_work) : small_(std::max(1024.0, 4 * least_work)) {}

  bool admits(double work) {
    earned_ += small_ / 4;
    if (work <= small_) return true;
    const auto size_class = static_cast<size_t>(std::log2(work / small_) / 3);
    double& spent = spent_[std::min(size_class, spent_.size() - 1)];
    if (spent + work > earned_) return false;
    spent += work;
    return true;
  }

 private:
  double small_;
  double earned_ = 0;
  std::array<double, 5> spent_{};
};

}  // namespace kerncheck
