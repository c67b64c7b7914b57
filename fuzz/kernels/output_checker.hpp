#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "core/util/random.hpp"
#include "fuzz/target_options.hpp"
#include "oracle/judge/compliance.hpp"
#include "oracle/judge/rerun.hpp"
#include "targets/python/reference.hpp"

namespace kerncheck {

/// Says what is wrong with the outputs of a case. It picks the oracle that the target file calls
/// for: the spec, the traced reference, or the reference rerun in float64. If the file asks for an
/// audit, it holds the reference's own results to the same contract. It never sees what produced
/// the outputs.
class OutputChecker {
 public:
  /// Opens the file's reference. If the file has no spec, that decides which tensors of its domain
  /// are outputs.
  OutputChecker(TargetFile& file, const TargetOptions& options);

  [[nodiscard]] const Contract& contract() const { return contract_; }
  /// Whether the reference could not be traced, so that outputs are judged by an estimate. Known
  /// once `introduce` has been called.
  [[nodiscard]] bool reruns_reference() const { return reruns_reference_; }

  /// The defect in the outputs by their acceptance intervals, if any. With `sure`, MPFR confirms a
  /// wrong value. With `measures`, `latest_sensitivities` is filled in. Adds to `coverage` if it is
  /// given.
  std::optional<Defect> check(const Case& test, const Outputs& outputs, bool sure,
                              Coverage* coverage, bool measures = false);
  /// As Oracle::judge_sample.
  std::optional<Defect> check_sample(const Case& test, const std::string& output,
                                     const OutputSample& sample, int64_t& judged);
  /// By output: the smallest relative error that the latest check would have caught, if it
  /// measured.
  [[nodiscard]] const std::map<std::string, double>& latest_sensitivities() const {
    return latest_sensitivities_;
  }
  /// Compares the errors of the `wanted` outputs with the noise of rounding under `contract`.
  NoiseComparisons compare_with_noise(const Case& test, const Outputs& outputs,
                                      const std::set<std::string>& wanted,
                                      const Contract& contract);
  /// Whether `contract` really accounts for a wrong value, as opposed to passing it only because it
  /// would pass almost anything in that place.
  bool explains(const Contract& contract, const Defect& wrong_value, const Case& test,
                Outputs outputs);
  /// Whether the outputs would keep another contract.
  Compliance keeps(const Case& test, const Outputs& outputs, const Contract& contract);
  /// For a case on which the candidate raised. Throws Unsupported if the reference raises too,
  /// since the input is then at fault.
  void require_valid(const Case& test);

  /// Tells `result` how outputs will be judged, going by a typical case: the contract, the kind of
  /// oracle, and each way in which the checks are loosened.
  void introduce(const Case& test, TargetResult& result);

  /// Gives a case new, normally distributed inputs. Without it, no reference counts as eager.
  std::function<void(Case&, Random&)> draw_normal_contents;

 private:
  using Judging = std::function<Judgement(const Outputs&, const Contract&, Rigor, bool measures)>;

  Judging judge_for(const Case& test, Coverage* coverage);
  bool should_measure(const Case& test);
  /// An *eager* reference rounds to 16 bits after each op. Unless the user has named a contract, a
  /// candidate may then do the same, or a function would fail against itself.
  [[nodiscard]] bool may_follow_eager_reference(const Case& test) const;
  bool reference_is_eager(Case test);
  RerunOracle rerun_oracle(const Case& test, Coverage* coverage);
  std::optional<Defect> audit(const Case& test, const Outputs& outputs, const Judging& judge,
                              Rigor rigor, bool candidate_is_wrong, Coverage* coverage);

  TargetOptions options_;
  std::shared_ptr<python::Reference> reference_;
  Domain domain_;
  const Contract& contract_;
  bool reruns_reference_ = false;
  std::map<std::string, double> latest_sensitivities_;
  int64_t cases_ = 0;
  double elements_ = 0, measured_ = 0;  // All that were judged, and those measured in ULP.
  bool reference_is_eager_ = false;
  std::set<Dims> sizes_found_exact_;
  std::string first_raised_;
};

}  // namespace kerncheck
