#pragma once

#include "reports/fields.hpp"

namespace kerncheck {

/// The first column names the rows.
struct Table {
  std::vector<std::string> head;
  std::vector<std::vector<std::string>> rows;
};

using Suite = std::map<std::string, Cell>;

/// The contract that it meets, "skipped", or its finding's kind if it keeps none.
std::string outcome_of(const Cell& cell);

/// By "op/dtype/layout/start", and then by regime.
std::map<std::string, std::map<std::string, const Cell*>> rows_of(const Suite& suite);
/// The worst outcome for each op and dtype, or where there is only one of those, for each layout
/// and start.
Table overview(const Suite& suite);
/// How many names had each outcome, and why some were skipped.
void add_suite(Fields& fields, const Suite& suite);

/// Op by tag; no rows for a target with no tags.
Table tag_table(const TargetResult& result);

}  // namespace kerncheck
