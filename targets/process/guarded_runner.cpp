#include "targets/process/guarded_runner.hpp"

#include <fmt/core.h>

#include <cstring>

namespace kerncheck {

// A result may equal the pattern by chance, so an element is unwritten only if it holds both.
Outcome GuardedRunner::run(const Case& test) {
  const ptx::Launch described = launch(test);
  Outcome outcome = run_once(described, buffers_, 0);
  if (outcome.defect || !find_unwritten(described, buffers_)) return outcome;
  if (Outcome again = run_once(described, second_buffers_, 1); again.defect) return again;
  outcome.defect = find_unwritten(described, second_buffers_);
  return outcome;
}

Outcome GuardedRunner::run_once(const ptx::Launch& launch, std::vector<GuardedBuffer>& buffers,
                                size_t round) {
  buffers.resize(launch.buffers.size());
  std::vector<uint64_t> addresses(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i)
    addresses[i] = buffers[i].upload(memory(), launch.buffers[i], 2 * i + round);
  std::vector<uint8_t> bytes = launch.parameters;
  for (const auto& [offset, buffer] : launch.pointers)
    std::memcpy(&bytes[offset], &addresses[buffer], sizeof(uint64_t));
  Outcome outcome = call(launch, bytes);
  ruined_ = outcome.defect.has_value();
  for (size_t i = 0; i < buffers.size() && !outcome.defect; ++i) {
    Tensor contents;
    outcome.defect = buffers[i].download(memory(), launch.buffers[i], contents);
    if (launch.buffers[i].role == ptx::Buffer::Role::output)
      outcome.outputs[launch.buffers[i].name] = std::move(contents);
  }
  return outcome;
}

std::optional<Defect> GuardedRunner::find_unwritten(
    const ptx::Launch& launch, const std::vector<GuardedBuffer>& latest) const {
  for (size_t i = 0; i < latest.size(); ++i) {
    const ptx::Buffer& buffer = launch.buffers[i];
    const Tensor& tensor = buffer.slice->tensor;
    for (int64_t at = 0; buffer.role == ptx::Buffer::Role::output && at < tensor.size(); ++at) {
      if (!buffers_[i].untouched(at) || !latest[i].untouched(at)) continue;
      return Defect{kinds::kUnwrittenOutput,
                    fmt::format("{}{} was never written", buffer.name,
                                bracketed(coordinates(tensor.shape, at))),
                    {},
                    buffer.name};
    }
  }
  return std::nullopt;
}

}  // namespace kerncheck
