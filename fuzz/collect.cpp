#include "fuzz/collect.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "fuzz/search.hpp"

namespace kerncheck {
namespace {

// A bias is no finding, since accumulators may truncate, but it adds up over a long chain.
bool leans_one_way(const OutputStats& stats) {
  const auto normal = stats.regimes.find("normal");
  if (normal == stats.regimes.end()) return false;
  const UlpStats& ulp = normal->second;
  return ulp.errors.count() >= 500 && ulp.mean() > 0.2 && std::abs(ulp.bias()) > 0.8 * ulp.mean();
}

}  // namespace

const char* name_of(Engine engine) {
  return std::array{"libfuzzer", "rapidcheck", "suite", "regimes"}[static_cast<size_t>(engine)];
}

void add_doubt(TargetResult& result, const std::string& doubt) {
  if (std::ranges::count(result.doubts, doubt) == 0) result.doubts.push_back(doubt);
}

void take(const Message& message, TargetResult& result, const Listener& listener) {
  const auto with_signature = [&](const std::string& signature) {
    return std::ranges::find(result.findings, signature,
                             [](const Finding& f) { return f.defect.signature(); });
  };
  if (message.kind == Search::kProgress) result.coverage = unpack<Coverage>(message.body);
  if (message.kind == Search::kDoubt) add_doubt(result, message.body);
  if (message.kind == Search::kBadInput) throw InputError("{}", message.body);
  if (message.kind == Search::kFinding) {
    auto finding = unpack<Finding>(message.body);
    listener.on_finding(finding);
    const auto known = with_signature(finding.defect.signature());
    (known == result.findings.end() ? result.findings.emplace_back() : *known) = std::move(finding);
  }
  if (message.kind == Search::kWithdrawn) {
    const auto known = with_signature(message.body);
    if (known == result.findings.end()) return;
    listener.on_withdrawn(*known);
    result.findings.erase(known);
  }
}

void qualify(TargetResult& result) {
  result.notes.insert(result.notes.end(), result.coverage.notes.begin(),
                      result.coverage.notes.end());
  if (!result.findings.empty()) return;
  if (interrupted()) add_doubt(result, "interrupted before the budget ended");
  if (result.coverage.cases == 0) {
    if (result.doubts.empty()) add_doubt(result, "no case was run");
    return;
  }
  for (const auto& [name, stats] : result.coverage.outputs) {
    if (stats.is_vacuous()) {
      add_doubt(result,
                stats.elements == 0
                    ? fmt::format("{} was empty in every case", name)
                    : fmt::format("the intervals for {} were so wide that zeros would have passed",
                                  name));
    } else if (stats.unconstrained * 5 > stats.elements) {
      result.notes.push_back(fmt::format(
          "{}% of the elements of {} could have had any value, as after an overflow or outside a "
          "function's domain",
          100 * stats.unconstrained / stats.elements, name));
    }
    if (leans_one_way(stats))
      result.notes.push_back(
          fmt::format("the errors in {} lean one way, as truncation makes them", name));
  }
}

void conclude(const Domain& domain, TargetResult& result) {
  qualify(result);
  if (!result.findings.empty() || result.coverage.cases == 0) return;
  Dims largest;
  for (const DimSpec& dim : domain.dims) largest[dim.name] = std::numeric_limits<int64_t>::max();
  for (const auto& [name, most] : domain.nearest_dims(largest)) {
    if (const int64_t reached = result.coverage.dims.at(name).high; reached < most) {
      result.notes.push_back(fmt::format("{} was tried up to {}, not {}", name, reached, most));
    }
  }
}

}  // namespace kerncheck
