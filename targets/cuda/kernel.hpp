#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ptx/decode/decoded_kernel.hpp"
#include "targets/cuda/signature.hpp"

namespace kerncheck::cuda {

/// No launch that runs whole has more threads than this.
inline constexpr int64_t kMaxThreads = int64_t{1} << 26;
/// Why a launch of this many blocks, each with this many threads, is too large to run.
std::optional<std::string> refuse_size(const Case& test, int64_t blocks, int64_t threads);

/// A compiled CUDA or Triton kernel, decoded for the executor. It turns a case into a launch, which
/// is the same for the executor and for a GPU.
class Kernel {
 public:
  Kernel(const CudaSection& section, const TargetFile& file)
      : Kernel(section, file.domain, compile_kernel(section, file.path.parent_path())) {}
  /// Throws InputError if the section's `args` do not match the kernel's parameters.
  Kernel(const CudaSection& section, const Domain& domain, CompiledKernel compiled);

  [[nodiscard]] const CudaSection& section() const { return section_; }
  [[nodiscard]] const std::string& ptx() const { return ptx_; }
  [[nodiscard]] const std::string& entry() const { return entry_; }
  [[nodiscard]] const std::string& ptx_version() const { return ptx_version_; }
  // See CompiledKernel for these three.
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] const std::set<uint64_t>& inputs() const { return inputs_; }
  [[nodiscard]] bool is_assembled() const { return registers_.has_value(); }
  [[nodiscard]] const ptx::DecodedKernel& program() const { return program_; }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const;
  /// The launch points into `test`. An empty grid is valid, and runs nothing.
  [[nodiscard]] ptx::Launch launch(const Case& test) const;
  /// The defect in a launch that a GPU of the kernel's architecture would not start.
  [[nodiscard]] std::optional<Defect> check(const ptx::Launch& launch) const;

 private:
  [[nodiscard]] ptx::Launch geometry(const Case& test) const;

  CudaSection section_;
  std::string ptx_;
  std::string entry_;
  std::string ptx_version_, arch_, address_;
  std::set<uint64_t> inputs_;
  std::optional<int> registers_;
  std::optional<ptx::Dim3> required_block_;
  int64_t max_threads_;
  ptx::DecodedKernel program_;
  Arguments arguments_;
};

/// Gives each case the compiled kernel that it runs. For CUDA that is always the same one, while
/// Triton compiles a variant for each specialisation. See Target for `refuse` and `specialisation`.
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
  /// Whether different cases may get different kernels.
  [[nodiscard]] virtual bool has_variants() const { return false; }
  /// Compiles the kernel if need be. The kernel lasts as long as this object.
  virtual const Kernel& kernel_for(const Case& test) = 0;
};

/// The hint for a defect in a second launch, after the first has changed these variables.
std::string relaunch_hint(const std::vector<std::string>& changed);

/// Compiles the one kernel of a file's [cuda] section.
std::shared_ptr<KernelSource> single_kernel(const CudaSection& section, const TargetFile& file);

/// Works out one size of a launch, such as a side of the grid. An error names `key` and the case.
int64_t evaluate(const FormulaSetting& setting, const char* key, const Case& test);

}  // namespace kerncheck::cuda
