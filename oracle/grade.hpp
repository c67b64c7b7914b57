#pragma once

#include <functional>

#include "oracle/judge.hpp"

namespace kerncheck {

/// Whether outputs keep a contract, and zeros would not have.
enum class Keeping : uint8_t { no, vacuously, yes };

Keeping keeping(const Judgement& judgement);

/// Counts a case, and loosens the cell's contract until the case keeps it too.
void enter_case(Cell& cell, const std::optional<Defect>& defect,
                const std::function<Keeping(const Contract&)>& keeps);

}  // namespace kerncheck
