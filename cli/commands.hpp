#pragma once

#include <string>
#include <vector>

#include "fuzz/kernels/tiers.hpp"
#include "fuzz/models/model_check.hpp"
#include "runtime/protocol.hpp"
#include "targets/native/unary_function.hpp"

namespace kerncheck::cli {

/// Everything that was given on the command line. Each command reads only the part that its own
/// flags set.
struct Options {
  std::vector<std::string> targets;
  bool has_default_targets = false;  ///< None was named, so `targets` are the bundled ones.
  std::string finding;
  std::string emit;
  std::string out;
  std::vector<std::string> corpora;
  std::string baseline, reason;
  bool updates_baseline = false;
  bool resumes = false;
  bool has_seed = false;
  std::optional<int64_t> jobs;
  std::string scheduler;
  std::vector<std::string> forwarded;  ///< The arguments that each of the job's shards gets.
  std::string topic;
  std::string kernel;
  TargetOptions setup;
  SearchPlan plan{.engine = &kLibFuzzerEngine};
  std::vector<std::string> tensors;
  python::VerifyOptions pair;
  TierOptions audit;
  native::UnaryOptions unary;
  ModelRequest model;
  std::vector<std::string> command;

  runtime::Settings virtual_gpu;
};

// Each returns the exit code.
int run_command(const Options& options);
int fuzz(const Options& options);
int conform(const Options& options);
int repro(const Options& options);
int reduce(const Options& options);
int report(const Options& options);
int verify(const Options& options);
int judge(const Options& options);
int tags(const Options& options);
int sweep(const Options& options);
int init(const Options& options);
int list(const Options& options);
int doctor(const Options& options);

}  // namespace kerncheck::cli
