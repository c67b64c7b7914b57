#pragma once

// A pipeline's profile says which of several visits to one slice a backend stores; see
// docs/pipelines.md. These functions judge the same outputs again under other profiles.

#include <functional>
#include <string>

#include "oracle/judge/oracle.hpp"

namespace kerncheck {

/// Judges one case's outputs by a graph.
using JudgeBy = std::function<std::optional<Mismatch>(const Graph&)>;

/// For outputs that keep a spec which names a backend's profile: counts the case in `coverage` if
/// the sequential model gives something else.
void record_deviation(const Graph& graph, const Case& test, const Outputs& outputs,
                      const JudgeBy& judge, Coverage& coverage);

/// For outputs that break their spec: advice if they would keep it under another profile.
std::string profile_hint(const Graph& graph, const JudgeBy& judge);

}  // namespace kerncheck
