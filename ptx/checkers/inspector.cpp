#include "ptx/checkers/inspector.hpp"

namespace kerncheck::ptx {

Inspector::Inspector(const Program& program)
    : program_(program), executor_(program), races_(program, causality_) {
  add(make_access_checker());
  add(make_definedness_checker(writers_, &races_));
  add(make_barrier_checker());
  add(make_termination_checker());
  observers_.insert(observers_.end(), {&writers_, &causality_, &races_});
}

void Inspector::add(std::unique_ptr<Observer> observer) {
  observers_.push_back(owned_.emplace_back(std::move(observer)).get());
}

void Inspector::add_lines(SourceLines& lines) const {
  for (size_t pc = 0; pc < program_.code.size(); ++pc) {
    const Site& site = program_.sites[pc];
    if (site.line > 0) lines[site.file][site.line] |= executor_.reached()[pc] != 0;
  }
}

Outcome Inspector::run(const Launch& launch, uint64_t patience) {
  Outcome outcome = executor_.run(launch, observers_, patience);
  const bool has_race = outcome.defect && !outcome.defect->other.file.empty();
  if (races_.has_threats() && !has_race) {
    races_.foresee();
    outcome = executor_.run(launch, observers_, patience);
  }
  if (races_.has_forgotten())
    outcome.notes.emplace_back(
        "some large cases made too many unordered accesses for all to be checked for races");
  return outcome;
}

}  // namespace kerncheck::ptx
