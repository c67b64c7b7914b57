#pragma once

#include "core/coverage.hpp"
#include "ptx/checkers/checkers.hpp"
#include "ptx/checkers/races.hpp"
#include "ptx/executor.hpp"

namespace kerncheck::ptx {

/// The executor with every checker on.
class Inspector {
 public:
  explicit Inspector(const Program& program);

  /// As Executor::run.
  Outcome run(const Launch& launch, uint64_t patience);
  [[nodiscard]] const Writers& writers() const { return writers_; }
  /// Adds the lines that have code, and marks those that have run.
  void add_lines(SourceLines& lines) const;
  /// From now on, launches report what they covered into `feedback`.
  void guide(Feedback& feedback) { add(make_coverage_observer(program_, feedback)); }

 private:
  void add(std::unique_ptr<Observer> observer);

  const Program& program_;
  Executor executor_;
  Writers writers_;
  Causality causality_;
  Races races_;
  std::vector<std::unique_ptr<Observer>> owned_;
  std::vector<Observer*> observers_;
};

}  // namespace kerncheck::ptx
