#include "fuzz/profiles.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/ops/slices.hpp"

namespace kerncheck {
namespace {

bool stores_slices(const Node& node) { return node.op && node.op->name == "write_slices"; }

Graph under(std::string_view profile, Graph graph) {
  for (Node& node : graph.nodes) {
    if (stores_slices(node)) node.attributes["profile"].text = profile;
  }
  return graph;
}

}  // namespace

void record_deviation(const Graph& graph, const Case& test, const Outputs& outputs,
                      const JudgeBy& judge, Coverage& coverage) {
  const auto store = std::ranges::find_if(graph.nodes, [](const Node& node) {
    return stores_slices(node) && node.attributes.contains("profile") &&
           node.attributes.at("profile").text != kProfiles[0];
  });
  if (store == graph.nodes.end()) return;
  const std::optional<Miss> miss = judge(under(kProfiles[0], graph));
  if (!miss) return;
  Deviation& deviation = coverage.deviations[store->attributes.at("profile").text];
  const double work = bind(graph, test).work;
  if (deviation.cases++ > 0 && work >= deviation.example_work) return;
  deviation.example_work = work;
  deviation.example =
      fmt::format("with {}, {}", describe(test.dims), describe(outputs, *miss).summary);
}

std::string profile_hint(const Graph& graph, const JudgeBy& judge) {
  if (std::ranges::none_of(graph.nodes, stores_slices)) return "";
  for (const std::string_view profile : kProfiles) {
    if (judge(under(profile, graph))) continue;
    return fmt::format(
        "this is right for write_slices(..., profile='{}'), which stores other visits of a "
        "repeated "
        "start",
        profile);
  }
  return "";
}

}  // namespace kerncheck
