#include "fuzz/kernels/profiles.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/ops/slices.hpp"

namespace kerncheck {
namespace {

bool stores_slices(const Node& node) {
  return node.op && node.op->slice_access == OpDef::SliceAccess::writes;
}

std::string_view profile_of(const Node& node) {
  return node.attributes.contains("profile") ? std::string_view(node.attributes.at("profile").text)
                                             : kProfiles[0];
}

// With no `old` profile, every store gets the new one.
Graph under(std::string_view profile, Graph graph, std::string_view old = "") {
  for (Node& node : graph.nodes) {
    if (stores_slices(node) && (old.empty() || profile_of(node) == old))
      node.attributes["profile"].text = profile;
  }
  return graph;
}

}  // namespace

void record_deviation(const Graph& graph, const Case& test, const Outputs& outputs,
                      const JudgeBy& judge, Coverage& coverage) {
  for (const std::string_view profile : std::span(kProfiles).subspan(1)) {
    const auto has_it = [&](const Node& node) {
      return stores_slices(node) && profile_of(node) == profile;
    };
    if (std::ranges::none_of(graph.nodes, has_it)) continue;
    const std::optional<Mismatch> mismatch = judge(under(kProfiles[0], graph, profile));
    if (!mismatch) continue;
    ProfileDeviation& deviation = coverage.deviations[std::string(profile)];
    const double work = bind(graph, test).work;
    if (deviation.cases++ > 0 && work >= deviation.example_work) continue;
    deviation.example_work = work;
    deviation.example =
        fmt::format("with {}, {}", describe(test.dims), describe(outputs, *mismatch).summary);
  }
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
