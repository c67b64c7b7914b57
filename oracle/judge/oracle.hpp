#pragma once

// The oracle's entry point: it decides whether a target's outputs are right for a case.
// oracle/intervals/evaluator.hpp explains the method.

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/acceptance.hpp"
#include "core/results/outcome.hpp"
#include "core/results/result.hpp"
#include "core/spec/graph.hpp"
#include "oracle/intervals/contract.hpp"

namespace kerncheck {

/// What the oracle may use beside the tensors themselves, in bytes.
inline constexpr double kDefaultMemory = 1 << 30;

/// Which arithmetic the oracle computes its intervals in. MPFR is far slower than float64.
enum class Rigor : uint8_t {
  screen,   ///< float64 where it can decide, and MPFR where it cannot.
  mpfr,     ///< MPFR for everything.
  confirm,  ///< As `screen`, and MPFR again for the first wrong element of each output.
};

/// What an output that only moves its inputs must keep. A spec of such moves asks for the bits. A
/// traced reference only says which values it wants, and an equal formula, such as a product with a
/// one-hot matrix, may lose the sign of a zero or flush a subnormal.
enum class Copies : uint8_t { keep_bits, keep_values };

/// An output with elements that no kernel keeping the contract could have produced.
struct Mismatch {
  std::string output;
  int64_t position = 0;  ///< Of the first wrong element, whose interval is `accepted`.
  int64_t count = 0;
  Acceptance accepted;
  bool is_copy = false;  ///< Its bits had to be those of an input.
  std::string fault;     ///< For a procedural check: the property that is broken.
  ErrorMap map;
  Judge judge = Judge::intervals;
  std::optional<double> exact;  ///< Of the first wrong element, unless the rigor was `screen`.
  bool is_from_sample = false;  ///< Not every element was judged, so `count` means nothing.
};

/// The version of the MPFR library in use.
const char* mpfr_version_text();

/// Says what was found and what was expected.
Defect describe(const Outputs& outputs, const Mismatch& mismatch);

/// The oracle's answer for one case: the first wrong output, if any, and statistics for every
/// output.
struct Judgement {
  std::optional<Mismatch> mismatch;
  std::map<std::string, OutputStats> outputs;
  bool used_mpfr = false;
  /// For each output that was measured: see Sensitivity::error.
  std::map<std::string, double> sensitivities;
};

/// Judges a case's outputs against a graph under a contract. It never sees the target that produced
/// them. The graph and the contract must outlive it.
class Oracle {
 public:
  Oracle(const Graph& graph, const Contract& contract, double memory = kDefaultMemory,
         Copies copies = Copies::keep_bits)
      : graph_(graph), contract_(contract), memory_(memory), copies_(copies) {}

  /// Throws Unsupported for an output that it has no way to judge. With `measures`, which doubles
  /// the work, it also takes each element's distance from the exact value.
  [[nodiscard]] Judgement judge(const Case& test, const Outputs& outputs, Rigor rigor,
                                bool measures = false) const;
  /// Judges some elements of an output of a giant case, from the last backwards, for as long as
  /// that is cheap. Adds the number of those that it could constrain to `judged`.
  [[nodiscard]] std::optional<Defect> judge_sample(const Case& test, const std::string& output,
                                                   const OutputSample& sample,
                                                   int64_t& judged) const;
  /// The acceptance interval of each element of an output, computed in MPFR.
  [[nodiscard]] std::vector<Acceptance> acceptances(const Case& test,
                                                    const std::string& output) const;

  /// The exact value of each element of an output, rounded to its dtype.
  [[nodiscard]] Tensor exact_values(const Case& test, const std::string& output) const;

 private:
  const Graph& graph_;
  const Contract& contract_;
  double memory_;
  Copies copies_;
};

}  // namespace kerncheck
