#pragma once

#include <string>
#include <vector>

#include "fuzz/audit.hpp"
#include "fuzz/sweep.hpp"

namespace kerncheck::cli {

struct Options {
  std::vector<std::string> targets;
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
  Setup setup;
  Plan plan;
  std::vector<std::string> tensors;
  python::Pair pair;
  Audit audit;
  Unary unary;
};

// Each returns the exit code.
int fuzz(const Options& options);
int conform(const Options& options);
int repro(const Options& options);
int reduce(const Options& options);
int report(const Options& options);
int verify(const Options& options);
int judge(const Options& options);
int sweep(const Options& options);
int init(const Options& options);
int list(const Options& options);
int doctor(const Options& options);

}  // namespace kerncheck::cli
