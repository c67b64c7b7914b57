#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ptx/program.hpp"
#include "targets/cuda/signature.hpp"

namespace kerncheck::cuda {

/// No launch has more threads than this.
inline constexpr int64_t kMaxThreads = int64_t{1} << 26;

/// A compiled kernel, and how a case becomes a launch of it on either device.
class Kernel {
 public:
  explicit Kernel(const TargetFile& file) : Kernel(file, compile_kernel(file)) {}
  Kernel(const TargetFile& file, Compiled compiled);

  [[nodiscard]] const std::string& ptx() const { return ptx_; }
  [[nodiscard]] const std::string& entry() const { return entry_; }
  [[nodiscard]] const ptx::Program& program() const { return program_; }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const;
  /// The launch points into `test`. An empty grid is valid, and runs nothing.
  [[nodiscard]] ptx::Launch launch(const Case& test) const;
  /// The defect in a launch that no GPU would start.
  [[nodiscard]] std::optional<Defect> check(const ptx::Launch& launch) const;

 private:
  [[nodiscard]] ptx::Launch geometry(const Case& test) const;

  CudaSection settings_;
  std::string ptx_;
  std::string entry_;
  std::optional<ptx::Dim3> required_block_;
  int64_t max_threads_;
  ptx::Program program_;
  Arguments arguments_;
};

/// Gives each case the code that it runs. See Target for `refuse` and `specialisation`.
class KernelSource {
 public:
  KernelSource() = default;
  KernelSource(const KernelSource&) = delete;
  KernelSource& operator=(const KernelSource&) = delete;
  virtual ~KernelSource() = default;

  [[nodiscard]] virtual std::optional<std::string> refuse(const Case& test) const = 0;
  [[nodiscard]] virtual std::string specialisation(const Case& /*test*/) const { return ""; }
  /// For the report, if it is not nvcc.
  [[nodiscard]] virtual std::string compiler() const { return ""; }
  /// It may compile. The kernel lasts as long as this object.
  virtual const Kernel& kernel_for(const Case& test) = 0;
};

/// The one kernel of a file's `[cuda]`.
std::shared_ptr<KernelSource> open(const TargetFile& file);

/// A size of a launch. An error names the `key` and the case.
int64_t evaluate(const Setting& setting, const char* key, const Case& test);

}  // namespace kerncheck::cuda
