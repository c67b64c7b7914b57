#pragma once

// Finds the strictest contract that a target keeps, for the cells of the conformance suite.

#include <functional>

#include "oracle/judge/oracle.hpp"

namespace kerncheck {

/// Whether outputs keep a contract. `vacuously` means that they do, but that the intervals were so
/// wide that zeros would have passed too.
enum class Compliance : uint8_t { no, vacuously, yes };

Compliance compliance_of(const Judgement& judgement);

/// Counts a case, and loosens the cell's contract until the case keeps it too.
void enter_case(SuiteCell& cell, const std::optional<Defect>& defect,
                const std::function<Compliance(const Contract&)>& keeps);

}  // namespace kerncheck
