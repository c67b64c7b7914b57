// `kerncheck list`: prints the ops, regimes, contracts and other things that can be named.

#include "cli/commands.hpp"
#include "core/util/text.hpp"
#include "generators/discrete.hpp"
#include "generators/regimes.hpp"
#include "generators/slice_starts.hpp"
#include "reports/fields.hpp"
#include "runs/saved_findings.hpp"
#include "targets/graphs/graph_target_spec.hpp"

namespace kerncheck::cli {

int list(const Options& options) {
  const auto section = [&](std::string_view topic, const auto& items, const auto& line,
                           std::string_view title = "") {
    if (options.topic.empty() || options.topic == topic)
      fmt::print("{}:\n  {}\n", title.empty() ? topic : title, join(items, "\n  ", line));
  };
  section("targets", bundled_targets(), [](const auto& path) { return nearby(path); });
  section(
      "targets", built_in_targets(),
      [](const BuiltInTarget& target) {
        return fmt::format("{:<18}{}", target.name, target.tests);
      },
      "built-in targets");
  section("ops", all_ops(), &OpDef::usage);
  section("dtypes", all_dtypes(), [](const DTypeInfo& type) {
    return fmt::format("{:<14}{}", type.name, type.other_spellings);
  });
  section("regimes", all_regimes(), [](const Regime& regime) {
    return fmt::format("{:<14}catches {}", regime.name, regime.catches);
  });
  section("patterns", all_discrete_regimes(), [](const DiscreteRegime& pattern) {
    return fmt::format("{:<14}catches {}", pattern.name, pattern.catches);
  });
  section(
      "patterns", all_slice_start_patterns(),
      [](const SliceStartPattern& pattern) {
        return fmt::format("{:<14}catches {}", pattern.name, pattern.catches);
      },
      "patterns of slice starts");
  section("contracts", all_contracts(), [](const Contract& contract) {
    return fmt::format("{:<14}allows {}", contract.name, contract.allows);
  });
  return 0;
}

}  // namespace kerncheck::cli
