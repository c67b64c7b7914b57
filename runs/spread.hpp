#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace kerncheck {

/// A job that is cut into shards, each of which is the kerncheck command run again.
struct Spread {
  std::vector<std::string> arguments;  ///< All but --shard and --out.
  std::filesystem::path out;           ///< The shards' folders lie in its shards/ while they run.
  Part whole;                          ///< The job, which may itself be a shard.
  int64_t jobs = 0;                    ///< On a cluster, zero gives a shard to each thread.
  std::string scheduler;               ///< A Dask scheduler's address; or it runs on this machine.
  bool resumes = false;
  bool fails_fast = false;
};

/// Runs the shards and merges them, as far as they have come every second for `on_progress`. Throws
/// InputError if a shard refuses its input.
RunResult run_spread(Spread spread, const std::function<void(RunResult)>& on_progress);

/// Removes shards/, and keeps in findings/ those of its findings that are not there yet.
void salvage_shards(const std::filesystem::path& out);
void remove_shards(const std::filesystem::path& out);

}  // namespace kerncheck
