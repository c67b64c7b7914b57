#pragma once

#include "core/results/outcome.hpp"
#include "targets/process/guarded_buffer.hpp"

namespace kerncheck {

/// Runs real machine code, on a GPU or in a C library, where no executor watches each access. It
/// puts every tensor in a GuardedBuffer, calls the code, and reports stray stores, changed inputs
/// and unwritten outputs. A subclass supplies the memory and the call.
class GuardedRunner {
 public:
  GuardedRunner() = default;
  GuardedRunner(const GuardedRunner&) = delete;
  GuardedRunner& operator=(const GuardedRunner&) = delete;
  virtual ~GuardedRunner() = default;

  Outcome run(const Case& test);
  /// See Target::relaunch.
  virtual std::optional<Outcome> relaunch(const Case& /*test*/) { return std::nullopt; }
  /// Whether a fault has left it unfit for another case.
  [[nodiscard]] bool ruined() const { return ruined_; }

 private:
  [[nodiscard]] virtual const DeviceMemory& memory() const = 0;
  [[nodiscard]] virtual ptx::Launch launch(const Case& test) const = 0;
  /// `bytes` are the parameters, with addresses filled in. Returns a fault, or any outputs that are
  /// not in buffers.
  virtual Outcome call(const ptx::Launch& launch, std::vector<uint8_t>& bytes) = 0;

  Outcome run_once(const ptx::Launch& launch, std::vector<GuardedBuffer>& buffers, size_t round);
  [[nodiscard]] std::optional<Defect> find_unwritten(
      const ptx::Launch& launch, const std::vector<GuardedBuffer>& latest) const;

  std::vector<GuardedBuffer> buffers_, second_buffers_;
  bool ruined_ = false;
};

}  // namespace kerncheck
