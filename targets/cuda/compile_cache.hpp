#pragma once

// Keeps what nvcc and ptxas have made, in $XDG_CACHE_HOME/kerncheck or ~/.cache/kerncheck. A key
// must hold all that the tool reads. A cache that cannot be read or written only costs time.

#include <optional>
#include <string>

namespace kerncheck::cuda {

inline constexpr uintmax_t kMaxPtxMib = 256;

std::optional<std::string> find_in_cache(const std::string& key);
void add_to_cache(const std::string& key, const std::string& value);

}  // namespace kerncheck::cuda
