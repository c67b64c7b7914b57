#pragma once

// The installed C++ interface. It needs C++17, and names only standard types.

#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace kerncheck {

/// The outcome of `fuzz`, `conform` or `judge`. It is true only for a pass, and prints as the
/// command would: `EXPECT_TRUE(report) << report`.
struct Report {
  /// One finding.
  struct Entry {
    std::string kind, signature, summary;
    std::string file;  ///< Where it is saved. `judge` saves none.
    bool is_known = false;
  };

  std::string verdict;  ///< "pass", "fail" or "inconclusive"
  std::int64_t cases = 0;
  std::vector<Entry> findings;
  std::string text;

  explicit operator bool() const { return verdict == "pass"; }
  friend std::ostream& operator<<(std::ostream& out, const Report& report) {
    return out << report.text;
  }
};

/// A tensor for `judge`. Its elements are dense and row-major, and the caller owns them.
struct Array {
  std::string dtype;
  std::vector<std::int64_t> shape;
  const void* data = nullptr;
};

// Each throws std::invalid_argument where the command would exit with 2.

/// Runs `kerncheck fuzz` with these flags. The reports and findings go to `out`, or by default to
/// kerncheck-out/ and the target's name.
Report fuzz(const std::string& target, const std::vector<std::string>& flags = {"--runs=2000"},
            const std::string& out = "");
/// The same for `kerncheck conform`.
Report conform(const std::string& target, const std::vector<std::string>& flags = {},
               const std::string& out = "");

/// Judges arrays in this process, by a spec such as "y = softmax(x)".
Report judge(const std::string& spec, const std::map<std::string, Array>& inputs,
             const std::map<std::string, Array>& outputs, const std::string& contract = "");

}  // namespace kerncheck

#pragma GCC visibility pop
