#pragma once

#include <map>
#include <memory>

#include "targets/python/callable.hpp"

namespace kerncheck::python {

/// The user's plain implementation, which a target file names as its `reference` in place of a spec
/// or beside one. It is traced to a graph for each set of sizes, and can also be run, to audit it
/// or where it cannot be traced.
class Reference {
 public:
  /// What came of tracing it for one case's sizes.
  struct Traced {
    Graph graph;  ///< If it is untraceable, this gives only the outputs' shapes.
    std::string untraceable;
    std::vector<std::string> dropped_casts;
  };

  /// Null if the file names none. If the file has no spec, this decides which of its tensors are
  /// outputs, and becomes its domain's tracer.
  static std::shared_ptr<Reference> open(TargetFile& file, DeviceChoice device,
                                         const std::shared_ptr<Interpreter>& interpreter);

  Reference(TargetFile& file, DeviceChoice device, std::shared_ptr<Interpreter> interpreter);

  [[nodiscard]] bool is_audited() const { return audited_; }
  [[nodiscard]] const std::string& arrays() const { return callable_.function().arrays; }
  [[nodiscard]] const Site& site() const { return callable_.loaded().site; }
  std::shared_ptr<const Traced> traced(const Case& test);
  /// Its outputs have their declared shapes, and the dtypes that it gave them.
  Outcome run(const Case& test);
  /// What the reference raises on the case, if anything.
  std::optional<std::string> raises(const Case& test);
  bool ignores_precision(const Case& test);

 private:
  Traced trace(const Case& test);
  std::string shapes_only(const Case& test);

  Callable callable_;
  bool audited_;
  Domain domain_;
  std::map<Dims, std::shared_ptr<const Traced>> traces_;
};

}  // namespace kerncheck::python
