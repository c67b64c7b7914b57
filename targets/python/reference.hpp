#pragma once

#include <map>
#include <memory>

#include "targets/python/callable.hpp"

namespace kerncheck::python {

/// The function that a target file names as its `reference`.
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
  bool raises(const Case& test);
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
