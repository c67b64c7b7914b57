#include "fuzz/graphs/graph_coverage.hpp"

#include <algorithm>

#include "core/ops/op_def.hpp"
#include "generators/graphs/steering.hpp"

namespace kerncheck {

void count_as_checked(const Program& program, size_t number, GraphCoverage& coverage) {
  const Step& step = program.steps[number];
  if (step.is_leaf()) return;
  ++coverage.ops[step.op];
  coverage.spellings.insert(features::spelled(step.op, step.spelling));
  for (const size_t input : step.inputs) {
    if (!program.steps[input].is_leaf())
      coverage.pairs.insert(features::pair(program.steps[input], step.op));
  }
}

void count_as_kept(const Program& program, size_t number, GraphCoverage& coverage) {
  const Step& step = program.steps[number];
  for (const size_t input : step.inputs) {
    const Step& before = program.steps[input];
    if (before.is_leaf()) continue;
    const bool is_after = find_op(step.op).role(1) != Role::scale;
    const Step& scaling = is_after ? before : step;
    const Step& moving = is_after ? step : before;
    if (find_op(scaling.op).role(1) != Role::scale || !find_op(moving.op).only_moves()) continue;
    auto& row = coverage.table[moving.op];
    ++row["scale"].kept;
    ++row["dtype"].kept;
    row["zero_point"].kept += scaling.inputs.size() > 2 ? 1 : 0;
    row["axis"].kept += scaling.options.contains("axis") ? 1 : 0;
  }
}

void count_tag_verdict(const Program& program, const TagVerdict& verdict,
                       const std::string& culprit, GraphCoverage& coverage) {
  const Step& step = program.steps[verdict.step];
  const std::string context = "under " + step.context;
  const std::string& tag = verdict.tag->name;
  count_as_checked(program, verdict.step, coverage);
  if (verdict.is_fault()) {
    // A quantizer may hand a tag back, from the op that reads a value.
    const bool is_of_reader = std::ranges::any_of(program.steps, [&](const Step& reader) {
      return verdict.fate == TagVerdict::Fate::untrue && reader.op == culprit &&
             std::ranges::count(reader.inputs, verdict.step) > 0 && verdict.path.size() == 1;
    });
    const std::string& row = culprit == step.context ? context : is_of_reader ? culprit : step.op;
    TagCell& cell = coverage.table[row][tag];
    (verdict.fate == TagVerdict::Fate::lost ? cell.lost : cell.untrue).insert(culprit);
    return;
  }
  for (const std::string& row : {step.op, context}) {
    if (!coverage.table.contains(row)) continue;
    TagCell& cell = coverage.table[row][tag];
    ++(verdict.fate == TagVerdict::Fate::kept ? cell.kept : cell.unspecified);
  }
}

}  // namespace kerncheck
