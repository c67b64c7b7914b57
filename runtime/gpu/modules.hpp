#pragma once

#include <map>
#include <memory>
#include <optional>

#include "ptx/checkers/checked_executor.hpp"
#include "ptx/checkers/footprint.hpp"
#include "ptx/device/launch_limits.hpp"
#include "ptx/parse/kernel_index.hpp"
#include "ptx/replay/saved_launch.hpp"
#include "runtime/protocol.hpp"

namespace kerncheck::runtime {

class Module;

/// Taken for a kernel whose registers no ptxas could count.
inline constexpr int kUsualRegisters = 32;

/// One kernel of a program. It is parsed and decoded when it is first needed.
class Kernel {
 public:
  /// What a launch of the kernel, and a question about it, need to know.
  struct Code {
    ptx::KernelText text;
    ptx::DecodedKernel decoded;
    std::vector<size_t> parameter_sizes;
    std::optional<ptx::Dim3> required_block;
    int64_t max_threads;
    int virtual_arch;  ///< That of its PTX.
    bool is_triton;

    [[nodiscard]] int64_t static_shared() const {
      return decoded.shared_bytes - decoded.reserved_shared_bytes;
    }
  };

  Kernel(Module& module, std::string entry) : module_(module), entry_(std::move(entry)) {}

  /// Throws Unsupported, with the way to rebuild, if the program has no PTX for it.
  const Code& code();
  /// Of each thread. It may run ptxas, and is nothing if that cannot tell.
  std::optional<int> registers();
  [[nodiscard]] const std::string& entry() const { return entry_; }
  /// With no namespace, template arguments or parameters. Reports have a target for each such name.
  [[nodiscard]] std::string short_name() const;

  int64_t dynamic_shared_limit() {
    return max_dynamic_shared.value_or((48 << 10) - code().static_shared());
  }

  std::optional<int64_t> max_dynamic_shared;  ///< If the program has set it.
  int64_t max_cluster = kMaxPortableCluster;

 private:
  Module& module_;
  std::string entry_;
  std::unique_ptr<Code> code_;
  std::optional<std::optional<int>> registers_;
};

/// The kernels and variables that a program registers or loads together. PyTorch registers hundreds
/// of modules as it is imported, so nothing is read until it is used.
class Module {
 public:
  /// `fatbin` must last as long as the program may use the module.
  Module(const Settings& settings, const void* fatbin) : settings_(settings), fatbin_(fatbin) {}
  /// From a cubin, a fatbin or text, which need not outlast the call.
  static std::unique_ptr<Module> load(const Settings& settings, const void* image);
  /// Says which PTX a cubin was compiled from, for the day when the cubin is loaded.
  static void remember_source(const void* cubin, std::string ptx);

  Kernel& kernel(const std::string& entry) {
    return kernels_.try_emplace(entry, *this, entry).first->second;
  }
  /// Whether the kernel is missing from PTX that the module does have.
  bool lacks(const std::string& entry);
  /// Throws InputError if it has no such variable.
  uint64_t variable_address(ptx::Device& device, const std::string& name);

 private:
  friend class Kernel;

  /// The PTX of one source file.
  struct Source {
    ptx::KernelIndex index;
    std::optional<ptx::Module> without_kernels;
  };

  void read_sources(const std::string& entry);
  ptx::Module& declarations(Source& source) const;
  [[nodiscard]] std::string file() const;

  const Settings& settings_;
  const void* fatbin_;
  std::string cubin_;
  bool is_triton_ = false, is_read_ = false;
  std::vector<Source> sources_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace kerncheck::runtime
