#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "fuzz/campaign.hpp"

namespace kerncheck {

const char* name_of(Engine engine) {
  return std::array{"libfuzzer", "rapidcheck", "suite", "regimes"}[static_cast<size_t>(engine)];
}

bool Plan::wants(const std::string& name) const {
  return only.empty() || std::ranges::any_of(only, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

bool Plan::takes_saved(const std::string& name) const {
  return only.empty() && shard.takes(static_cast<int64_t>(stable_hash(name) >> 1));
}

}  // namespace kerncheck
