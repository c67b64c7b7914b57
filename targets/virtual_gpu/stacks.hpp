#pragma once

#include <map>

#include "core/results/finding.hpp"
#include "runtime/protocol.hpp"

namespace kerncheck::virtual_gpu {

/// Turns the findings that a virtual GPU sends into ones that name the host's source lines.
class FindingReader {
 public:
  /// `event` is described in runtime/protocol.hpp.
  Finding read(const nlohmann::json& event);

 private:
  std::vector<std::string> describe(const std::vector<runtime::Frame>& frames);
  const std::vector<std::string>& calls_at(const runtime::Frame& frame);

  std::map<std::pair<std::string, uint64_t>, std::vector<std::string>> known_;
};

}  // namespace kerncheck::virtual_gpu
