#include "oracle/judge/compliance.hpp"

#include <algorithm>

namespace kerncheck {

Compliance compliance_of(const Judgement& judgement) {
  if (judgement.mismatch) return Compliance::no;
  const bool vacuous = std::ranges::any_of(
      judgement.outputs, [](const auto& entry) { return entry.second.is_vacuous(); });
  return vacuous ? Compliance::vacuously : Compliance::yes;
}

void enter_case(SuiteCell& cell, const std::optional<Defect>& defect,
                const std::function<Compliance(const Contract&)>& keeps) {
  ++cell.cases;
  if (defect && cell.finding.empty()) cell.finding = defect->signature();
  if (cell.meets == "none") return;
  const auto contracts = all_contracts();
  const Contract* strictest = cell.meets.empty() ? contracts.data() : &find_contract(cell.meets);
  for (const Contract& contract : contracts.subspan(strictest - contracts.data())) {
    const Compliance kept = keeps(contract);
    if (kept == Compliance::no) continue;
    // A case that zeros would have passed vouches for nothing, but still breaks what is stricter.
    if (kept == Compliance::vacuously && (cell.meets.empty() || !cell.skipped.empty())) {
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
