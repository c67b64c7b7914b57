#include "oracle/grade.hpp"

#include <algorithm>

namespace kerncheck {

Keeping keeping(const Judgement& judgement) {
  if (judgement.miss) return Keeping::no;
  const bool vacuous = std::ranges::any_of(
      judgement.outputs, [](const auto& entry) { return entry.second.is_vacuous(); });
  return vacuous ? Keeping::vacuously : Keeping::yes;
}

void enter_case(Cell& cell, const std::optional<Defect>& defect,
                const std::function<Keeping(const Contract&)>& keeps) {
  ++cell.cases;
  if (defect && cell.finding.empty()) cell.finding = defect->signature();
  if (cell.meets == "none") return;
  const auto contracts = all_contracts();
  const Contract* strictest = cell.meets.empty() ? contracts.data() : &find_contract(cell.meets);
  for (const Contract& contract : contracts.subspan(strictest - contracts.data())) {
    const Keeping kept = keeps(contract);
    if (kept == Keeping::no) continue;
    // A case that zeros would have passed vouches for nothing, but still breaks what is stricter.
    if (kept == Keeping::vacuously && (cell.meets.empty() || !cell.skipped.empty())) {
      cell.skipped = "its intervals were so wide that zeros would have passed";
    } else {
      cell.skipped.clear();
    }
    cell.meets = contract.name;
    return;
  }
  cell.meets = "none";
  cell.skipped.clear();
}

}  // namespace kerncheck
