#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/graphs/capabilities.hpp"
#include "targets/graphs/graph_target_spec.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck {

/// What came back when a framework ran one graph: its results or their tags, a crash, or a refusal.
/// It has not been judged yet.
struct GraphOutcome {
  Outputs outputs;                   ///< Of the program's results, unless it is run for its tags.
  std::vector<StepTags> step_tags;   ///< By step.
  std::vector<std::string> changed;  ///< The tags on quantize nodes that an optimiser made up.
  std::optional<Defect> defect;
  std::string refusal;  ///< Why the framework would not run it.
};

/// The element or tag that a finding's standalone script must look at, and what it must find there
/// for the bug to count as gone.
struct DefectEvidence {
  size_t step = 0;
  int64_t position = 0;
  std::string tag;
  double low = 0, high = 0;  ///< The values that the element may have,
  bool nan = false;
  Tensor wrong;  ///< or if it has contents, the one value that it may not have.
  bool intermittent = false;
  size_t gradient_of = 0;  ///< In a backward pass: the input whose gradient has the element.
};

/// A Python script that shows a graph's defect without kerncheck, and the lines of it that hold the
/// ops.
struct GraphScript {
  std::string text;
  std::vector<std::string> listing;
};

/// A proxy for a framework or quantizer that runs in the Python worker. It is not a Target, since
/// it takes whole graphs. It sends graphs there to be turned into the framework's own calls. Each
/// call throws Unsupported if the worker cannot go on.
class GraphTarget {
 public:
  /// Throws InputError if the framework or the propagator cannot be loaded.
  GraphTarget(GraphTargetSpec spec, std::shared_ptr<python::Interpreter> interpreter,
              Limits limits);

  [[nodiscard]] const GraphTargetSpec& spec() const { return spec_; }
  [[nodiscard]] const GraphCapabilities& capabilities() const { return capabilities_; }

  /// See GraphCoverage::skipped_spellings. It grows as `spellings` is asked about more steps.
  [[nodiscard]] const std::map<std::string, std::set<std::string>>& skipped_spellings() const {
    return skipped_spellings_;
  }

  /// See SpellingLookup.
  std::vector<std::string> spellings(const Program& program, size_t step);
  /// A program is compiled once, for as long as only its inputs' values and starts change.
  GraphOutcome run(const Case& test);
  GraphScript script(const Case& test, const Defect& defect, const DefectEvidence& evidence);
  /// Whether a script shows its bug, and what it prints.
  std::pair<bool, std::string> try_script(const std::string& text);

 private:
  [[nodiscard]] python::Packet request(const char* task, const Case* test = nullptr) const;

  GraphTargetSpec spec_;
  std::shared_ptr<python::Interpreter> interpreter_;
  GraphCapabilities capabilities_;
  Limits limits_;
  std::map<std::string, std::set<std::string>> skipped_spellings_;
  int64_t cases_ = 0;
};

}  // namespace kerncheck
