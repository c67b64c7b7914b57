#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/repertoire.hpp"
#include "targets/graph_subject.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck::python {

/// What a framework did with a program.
struct GraphOutcome {
  Outputs outputs;                   ///< Of the program's results, unless it is run for its tags.
  std::vector<Tagging> taggings;     ///< By step.
  std::vector<std::string> changed;  ///< The tags on quantize nodes that an optimiser made up.
  std::optional<Defect> defect;
  std::string refusal;  ///< Why the framework would not run it.
};

/// What a script must look at to see a defect.
struct Evidence {
  size_t step = 0;
  int64_t position = 0;
  std::string tag;
  double low = 0, high = 0;  ///< The values that the element may have,
  bool nan = false;
  Tensor wrong;  ///< or if it has contents, the one value that it may not have.
  bool intermittent = false;
};

struct Script {
  std::string text;
  std::vector<std::string> listing;
};

/// A framework in a worker, which turns programs into its own calls. Each call throws Unsupported
/// if the worker cannot go on.
class GraphTarget {
 public:
  /// Throws InputError if the framework or the propagator cannot be loaded.
  GraphTarget(GraphSubject subject, std::shared_ptr<Interpreter> interpreter, Limits limits);

  [[nodiscard]] const GraphSubject& subject() const { return subject_; }
  [[nodiscard]] const Repertoire& repertoire() const { return repertoire_; }

  /// See Speller.
  std::vector<std::string> spellings(const Program& program, size_t step);
  /// A program is compiled once, for as long as only its inputs' values and starts change.
  GraphOutcome run(const Case& test);
  Script script(const Case& test, const Defect& defect, const Evidence& evidence);
  /// Whether a script shows its bug, and what it prints.
  std::pair<bool, std::string> try_script(const std::string& text);

 private:
  [[nodiscard]] Packet request(const char* task, const Case* test = nullptr) const;

  GraphSubject subject_;
  std::shared_ptr<Interpreter> interpreter_;
  Repertoire repertoire_;
  Limits limits_;
  int64_t cases_ = 0;
};

}  // namespace kerncheck::python
