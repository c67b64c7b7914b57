#include "fuzz/collect.hpp"

#include <algorithm>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "fuzz/search.hpp"

namespace kerncheck {

void take(const Message& message, TargetResult& result, const Listener& listener) {
  const auto with_signature = [&](const std::string& signature) {
    return std::ranges::find(result.findings, signature,
                             [](const Finding& f) { return f.defect.signature(); });
  };
  if (message.kind == Search::kProgress) result.coverage = unpack<Coverage>(message.body);
  if (message.kind == Search::kDoubt) result.add_doubt(message.body);
  if (message.kind == Search::kNote) result.add_note(message.body);
  if (message.kind == Search::kBadInput) throw InputError("{}", message.body);
  if (message.kind == Search::kFinding || message.kind == Search::kSighting) {
    auto finding = unpack<Finding>(message.body);
    (message.kind == Search::kFinding ? listener.on_finding : listener.on_sighting)(finding);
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

}  // namespace kerncheck
