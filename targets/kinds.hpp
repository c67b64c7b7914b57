#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/results/acceptance.hpp"
#include "targets/target.hpp"

namespace kerncheck {

/// What the oracle asks of a case's outputs, in a form that a program with no oracle can check.
struct ExpectedOutputs {
  std::map<std::string, std::vector<Acceptance>> accepted;  ///< By output, and then by element.
  /// Outputs that are wrong only as a whole, as where an index repeats, and must not come again.
  Outputs known_wrong;
};

/// The section of a target file that names the code under test, such as [cuda] or [python], once it
/// has been read. Each kind of target has a subclass, and this is all that the rest of kerncheck
/// knows of the kind until the target is opened.
class CodeSection {
 public:
  CodeSection() = default;
  CodeSection(const CodeSection&) = delete;
  CodeSection& operator=(const CodeSection&) = delete;
  virtual ~CodeSection() = default;

  /// Compiles or loads the code; see open_target. `file` is the one that holds this section.
  [[nodiscard]] virtual std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice device,
      const std::shared_ptr<python::Interpreter>& interpreter) const = 0;

  /// The file that holds the code. A run is resumed only while that file is unchanged.
  [[nodiscard]] virtual std::filesystem::path source_file() const = 0;
  /// By name, the versions of the tools that build the code, unless the device's description has
  /// them.
  [[nodiscard]] virtual std::map<std::string, std::string> versions() const { return {}; }
  /// Whether the code has many threads, so that each case needs a schedule to order them.
  [[nodiscard]] virtual bool has_schedule() const { return false; }
  /// The architecture of the virtual GPU, if the code cannot run without one.
  [[nodiscard]] virtual std::optional<int> virtual_arch() const { return std::nullopt; }
  /// Not null if the code is a Python function. A reference is then called in the same way.
  [[nodiscard]] virtual const PythonSection* python_function() const { return nullptr; }

  /// The text of a program, to be saved at `path`, that runs a finding's case with no kerncheck and
  /// exits 1 while the bug is there. Throws InputError, as the default does, if there is no such
  /// form.
  [[nodiscard]] virtual std::string standalone_program(
      const TargetFile& file, const Finding& finding,
      const std::function<ExpectedOutputs()>& expected, const std::filesystem::path& path) const;
};

/// One kind of code that a target file can name.
struct TargetKind {
  std::string_view section;  ///< "cuda" for [cuda].
  /// Reads that section. Paths in it are relative to `folder`. Throws InputError.
  std::shared_ptr<const CodeSection> (*read)(const TomlValue& section,
                                             const std::filesystem::path& folder);
};

std::span<const TargetKind> target_kinds();

}  // namespace kerncheck
