#pragma once

#include "targets/target.hpp"

namespace kerncheck {

/// A target that hands everything to another. A subclass changes the cases on their way in, or the
/// outcomes on their way out.
class WrappedTarget : public Target {
 public:
  WrappedTarget(TargetFile file, std::unique_ptr<Target> inner)
      : Target(std::move(file)), inner_(std::move(inner)) {}

  [[nodiscard]] DeviceInfo device() const override { return inner_->device(); }
  [[nodiscard]] TargetTraits traits() const override {
    TargetTraits traits = inner_->traits();
    traits.likes_batches = traits.can_sample = false;
    return traits;
  }
  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    return inner_->refuse(test);
  }
  [[nodiscard]] std::vector<std::string> doubts() const override { return inner_->doubts(); }
  [[nodiscard]] std::string specialisation(const Case& test) const override {
    return inner_->specialisation(test);
  }
  [[nodiscard]] Site writer_of(const std::string& output, int64_t position) const override {
    return inner_->writer_of(output, position);
  }
  void guide(CoverageFeedback& feedback) override { inner_->guide(feedback); }
  void add_lines(SourceLines& lines) const override { inner_->add_lines(lines); }
  void conclude(TargetResult& result) const override { inner_->conclude(result); }
  [[nodiscard]] std::set<uint64_t> compiler_inputs() const override {
    return inner_->compiler_inputs();
  }
  void restart() override { inner_->restart(); }

 protected:
  std::unique_ptr<Target> inner_;
};

}  // namespace kerncheck
