#include "cli/commands.hpp"
#include "core/text.hpp"
#include "fuzz/replay.hpp"
#include "generators/regimes.hpp"

namespace kerncheck::cli {
namespace {

std::string usage(const OpDef& op) {
  std::vector<std::string> parts;
  parts.reserve(op.max_inputs + op.attributes.size());
  for (size_t i = 0; i < op.max_inputs; ++i) {
    const char name = static_cast<char>('a' + i);
    parts.push_back(i < op.min_inputs ? std::string(1, name) : fmt::format("[{}]", name));
  }
  for (const AttributeDef& attribute : op.attributes) {
    parts.push_back(fmt::format("{}={}", attribute.name, join(attribute.words, "|")));
  }
  return fmt::format("{}({})", op.name, join(parts));
}

}  // namespace

int list(const Options& options) {
  const auto section = [&](std::string_view topic, const auto& items, const auto& line) {
    if (options.topic.empty() || options.topic == topic)
      fmt::print("{}:\n  {}\n", topic, join(items, "\n  ", line));
  };
  section("targets", bundled_targets(), [](const auto& path) { return proximate(path).string(); });
  section("ops", all_ops(), usage);
  section("dtypes", all_dtypes(), [](const DTypeInfo& type) {
    return fmt::format("{:<14}{}", type.name, type.other_spellings);
  });
  section("regimes", all_regimes(), [](const Regime& regime) {
    return fmt::format("{:<14}catches {}", regime.name, regime.catches);
  });
  section("contracts", all_contracts(), [](const Contract& contract) {
    return fmt::format("{:<14}allows {}", contract.name, contract.allows);
  });
  return 0;
}

}  // namespace kerncheck::cli
