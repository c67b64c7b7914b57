#include "targets/cuda/compile_cache.hpp"

#include <unistd.h>

#include <cstdlib>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"

namespace kerncheck::cuda {
namespace {

std::filesystem::path cache_entry(const std::string& key) {
  return cache_folder() / fmt::format("{:016x}-{:x}.txt", stable_hash(key), key.size());
}

}  // namespace

std::optional<std::string> find_in_cache(const std::string& key) {
  try {
    return read_file(cache_entry(key), kMaxPtxMib);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void add_to_cache(const std::string& key, const std::string& value) {
  try {
    write_file(cache_entry(key), value);
  } catch (const InputError&) {
    return;
  }
}

}  // namespace kerncheck::cuda
