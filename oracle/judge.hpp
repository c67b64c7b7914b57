#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/graph.hpp"
#include "core/outcome.hpp"
#include "core/result.hpp"
#include "oracle/contract.hpp"

namespace kerncheck {

/// What the oracle may use beside the tensors themselves, in bytes.
inline constexpr double kDefaultMemory = 1 << 30;

enum class Rigor : uint8_t {
  screen,   ///< float64 where it can decide, and MPFR where it cannot.
  mpfr,     ///< MPFR for everything.
  confirm,  ///< As `screen`, and MPFR again for the first wrong element of each output.
};

/// The values that one element of an output may have.
struct Acceptance {
  double low = 0;
  double high = 0;
  bool nan = false;

  [[nodiscard]] bool accepts(double value) const {
    return std::isnan(value) ? nan : low <= value && value <= high;
  }
};

/// An output with elements that no kernel keeping the contract could have produced.
struct Miss {
  std::string output;
  int64_t position = 0;  ///< Of the first.
  int64_t count = 0;
  Acceptance accepted;
  bool is_copy = false;  ///< Its bits had to be those of an input.
  std::string fault;     ///< For a procedural check: the property that is broken.
  ErrorMap map;
};

/// That of the MPFR library in use.
const char* mpfr_version_text();

/// Says what was found and what was expected.
Defect describe(const Outputs& outputs, const Miss& miss);

struct Judgement {
  std::optional<Miss> miss;
  std::map<std::string, OutputStats> outputs;
  bool used_mpfr = false;
};

/// Judges outputs by the graph alone; it never sees what produced them.
class Oracle {
 public:
  Oracle(const Graph& graph, const Contract& contract, double memory = kDefaultMemory)
      : graph_(graph), contract_(contract), memory_(memory) {}

  /// Throws Unsupported for an output that it has no way to judge. With `measures`, which doubles
  /// the work, it also takes each element's distance from the exact value.
  [[nodiscard]] Judgement judge(const Case& test, const Outputs& outputs, Rigor rigor,
                                bool measures = false) const;
  /// By MPFR, for each element of an output that is computed and not only moved.
  [[nodiscard]] std::vector<Acceptance> acceptances(const Case& test,
                                                    const std::string& output) const;

 private:
  const Graph& graph_;
  const Contract& contract_;
  double memory_;
};

}  // namespace kerncheck
