#pragma once

#include <memory>
#include <optional>
#include <string>

#include "oracle/grade.hpp"
#include "targets/python/reference.hpp"

namespace kerncheck {

/// How a target is opened and judged.
struct Setup {
  DeviceChoice device = DeviceChoice::automatic;
  std::string contract;  ///< If not empty, it replaces the target file's.
  bool mpfr_only = false;
  double memory = kDefaultMemory;
  /// A lossy reference beside a candidate that is right is then a note, and no finding.
  bool forgives_reference = false;
  std::shared_ptr<python::Interpreter> interpreter = std::make_shared<python::Interpreter>();
  std::string python;  ///< That interpreter, if the user named it.
  Limits limits;
};

/// Says what is wrong with a case's outputs, by the spec or else by the reference, and audits the
/// reference if the file asks for that. It never sees what produced the outputs.
class Assessor {
 public:
  /// Opens the file's reference, and so may complete its domain.
  Assessor(TargetFile& file, const Setup& setup);

  [[nodiscard]] const Contract& contract() const { return contract_; }

  /// With `sure`, MPFR confirms a wrong value. Adds to `coverage` if given.
  std::optional<Defect> assess(const Case& test, const Outputs& outputs, bool sure,
                               Coverage* coverage);
  Keeping keeps(const Case& test, const Outputs& outputs, const Contract& contract);
  /// Throws Unsupported if the reference raises for this case too, so that it is no fault to raise.
  void require_valid(const Case& test);
  /// The element that the latest defect is about.
  [[nodiscard]] const std::optional<Miss>& latest_miss() const { return latest_miss_; }

  /// Fills in the contract, the kind of oracle, and what is loosened, from a typical case.
  void introduce(const Case& test, TargetResult& result);

 private:
  using Judge = std::function<Judgement(const Outputs&, const Contract&, Rigor, bool measures)>;

  Judge judge_for(const Case& test, Coverage* coverage);
  bool takes_measure(const Case& test);
  std::optional<Defect> audit(const Case& test, const Outputs& outputs, const Judge& judge,
                              Rigor rigor, const std::optional<Miss>& candidates,
                              Coverage* coverage);

  Setup setup_;
  std::shared_ptr<python::Reference> reference_;
  Domain domain_;
  const Contract& contract_;
  std::optional<Miss> latest_miss_;
  int64_t cases_ = 0;
  double elements_ = 0, measured_ = 0;
};

}  // namespace kerncheck
