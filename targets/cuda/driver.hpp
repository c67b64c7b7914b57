#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ptx/device/launch.hpp"
#include "targets/process/device_memory.hpp"

namespace kerncheck::cuda {

/// The CUDA driver, loaded at run time, with a context on the first device. A fault ruins the
/// context for the whole process, so only a child process may hold one. Failures throw Unsupported.
class Driver : public DeviceMemory {
 public:
  /// The CUresult values that tell what a kernel did wrong.
  enum Status : uint16_t {
    kSuccess = 0,
    kInvalidValue = 1,
    kUnsupportedPtxVersion = 222,
    kIllegalAddress = 700,
    kOutOfResources = 701,
    kTimeout = 702,
    kAssert = 710,
    kMisalignedAddress = 716,
    kLastFault = 719,  ///< The values from kIllegalAddress to here are all the kernel's doing.
  };

  Driver();

  [[nodiscard]] std::string device_name() const;
  [[nodiscard]] int64_t memory_bytes() const;
  [[nodiscard]] std::string error_name(int status) const;

  /// Picks the kernel that `run` starts. Each `ptx` is loaded once, and must outlive this object.
  void load(const std::string& ptx, const std::string& entry, const std::string& ptx_version);
  /// The address of a variable in the module that was picked last, unless ptxas has dropped it.
  [[nodiscard]] std::optional<uint64_t> find_variable(const std::string& name) const;
  [[nodiscard]] uint64_t allocate(size_t bytes) const override;
  void release(uint64_t address) const override;
  void upload(uint64_t to, const std::vector<uint8_t>& bytes) const override;
  void download(std::vector<uint8_t>& bytes, uint64_t from) const override;
  /// Starts the kernel and waits. Returns why it was refused, or how it ended. Throws if it could
  /// not
  /// start for a reason that is not the kernel's.
  [[nodiscard]] int run(const ptx::Launch& launch, std::vector<void*> parameters) const;

 private:
  template <class... Args>
  int call(const char* name, Args... args) const;
  template <class... Args>
  void require(const char* name, Args... args) const;

  void* library_;
  int device_ = 0;
  /// The driver's handles for one kernel.
  struct Loaded {
    void *module = nullptr, *function = nullptr;
  };

  Loaded picked_;
  std::map<const std::string*, Loaded> loaded_;
};

}  // namespace kerncheck::cuda
