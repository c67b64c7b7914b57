#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ptx/launch.hpp"
#include "targets/memory.hpp"

namespace kerncheck::cuda {

/// The CUDA driver, loaded at run time, with a context on the first device. A fault ruins the
/// context for the whole process, so only a child process may hold one. Failures throw Unsupported.
class Driver : public Memory {
 public:
  /// The CUresult values that tell what a kernel did wrong.
  enum Status : uint16_t {
    kSuccess = 0,
    kIllegalAddress = 700,
    kTimeout = 702,
    kAssert = 710,
    kMisalignedAddress = 716,
  };

  Driver();

  [[nodiscard]] std::string device_name() const;
  [[nodiscard]] int64_t memory_bytes() const;
  [[nodiscard]] std::string error_name(int status) const;

  /// Picks the kernel that `run` starts. Each `ptx` is loaded once, and must outlive this object.
  void load(const std::string& ptx, const std::string& entry);
  [[nodiscard]] uint64_t allocate(size_t bytes) const override;
  void release(uint64_t address) const override;
  void upload(uint64_t to, const std::vector<uint8_t>& bytes) const override;
  void download(std::vector<uint8_t>& bytes, uint64_t from) const override;
  /// Starts the kernel and waits. Throws if it cannot start; returns how it ended.
  [[nodiscard]] int run(const ptx::Launch& launch, std::vector<void*> parameters) const;

 private:
  template <class... Args>
  int call(const char* name, Args... args) const;
  template <class... Args>
  void require(const char* name, Args... args) const;

  void* library_;
  int device_ = 0;
  void* function_ = nullptr;
  std::map<const std::string*, void*> functions_;
};

}  // namespace kerncheck::cuda
