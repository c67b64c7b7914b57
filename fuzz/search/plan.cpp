#include "fuzz/search/plan.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck {

bool SearchPlan::wants(const std::string& name) const {
  return only.empty() || std::ranges::any_of(only, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

bool SearchPlan::takes_saved(const std::string& name) const {
  return only.empty() && shard.takes(static_cast<int64_t>(stable_hash(name) >> 1));
}

}  // namespace kerncheck
