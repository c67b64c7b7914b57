#pragma once

// The tables of a report. `conform` runs a fixed suite whose cases are named
// "op/dtype/layout/start/regime", and its matrix shows the strictest contract that each name met.
// For a target that propagates tags, another table shows what each op did with each tag.

#include "reports/fields.hpp"

namespace kerncheck {

/// A table of plain text, for a writer to lay out. The first column names the rows.
struct Table {
  std::vector<std::string> head;
  std::vector<std::vector<std::string>> rows;
};

/// The results of the conformance suite, by the name of their cases.
using Suite = std::map<std::string, SuiteCell>;

/// One word for a cell: the strictest contract met, "skipped", or, if no contract was met, the kind
/// of the finding.
std::string outcome_of(const SuiteCell& cell);

/// The cells, grouped by "op/dtype/layout/start" and then by regime. They point into `suite`.
std::map<std::string, std::map<std::string, const SuiteCell*>> rows_of(const Suite& suite);
/// The worst outcome for each op and dtype. If the suite has only one op and one dtype, the table
/// is by layout and start instead.
Table worst_outcomes(const Suite& suite);
/// Appends fields that count the cells with each outcome, and say why some were skipped.
void add_suite_counts(Fields& fields, const Suite& suite);

/// A row for each op and a column for each tag. A target with no tags gets no rows.
Table tag_table(const TargetResult& result);

}  // namespace kerncheck
