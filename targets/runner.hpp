#pragma once

#include "core/outcome.hpp"
#include "targets/guarded_buffer.hpp"

namespace kerncheck {

/// Calls machine code on guarded buffers, and says what it did to them.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  Outcome run(const Case& test);
  /// Whether a fault has left it unfit for another case.
  [[nodiscard]] bool ruined() const { return ruined_; }

 private:
  [[nodiscard]] virtual const Memory& memory() const = 0;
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
