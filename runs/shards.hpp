#pragma once

// Runs `--jobs` and `--scheduler`. A job is cut into shards, and each shard is the kerncheck
// command run again with `--shard I/N`. Their reports are merged as `kerncheck report` would merge
// them, so local processes, a Dask cluster and a CI matrix all give the same result.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace kerncheck {

/// A `fuzz` or `conform` command that is to be run as several shards, and where to run them.
struct ShardedJob {
  std::vector<std::string> arguments;  ///< The command line, without --shard and --out.
  std::filesystem::path out;           ///< Each shard writes to a folder in out/shards/.
  ShardRun whole;                      ///< The job's seed. The job may itself be a shard.
  int64_t jobs = 0;                    ///< How many shards. Zero gives one to each Dask thread.
  std::string scheduler;               ///< A Dask scheduler's address, or empty to run locally.
  bool resumes = false;                ///< Shards that an earlier run finished are not run again.
  bool fails_fast = false;             ///< The first shard that fails stops the others.
};

/// Runs the shards and returns their merged result. About once a second, `on_progress` gets the
/// merge of what they have reported so far. Throws InputError if a shard refuses its input.
RunResult run_shards(ShardedJob job, const std::function<void(RunResult)>& on_progress);

/// Removes out/shards/, after copying to out/findings/ the findings that only a shard has.
void salvage_shards(const std::filesystem::path& out);
/// Removes out/shards/, for a job whose merged result has been written.
void remove_shards(const std::filesystem::path& out);

}  // namespace kerncheck
